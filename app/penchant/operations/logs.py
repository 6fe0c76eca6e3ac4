"""The server's log: one JSON object a line, on stderr. No request, key or feature is ever in it."""

import logging
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

_USUAL = frozenset(vars(logging.makeLogRecord({}))) | {"message", "color_message"}


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "process": record.process,
            "message": record.getMessage().strip(),
            **{name: value for name, value in vars(record).items() if name not in _USUAL},
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own words often quote the value that caused it, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            line |= {"error": type(error).__name__, "trace": [f"{f.filename}:{f.lineno} {f.name}" for f in frames]}
        return orjson.dumps(line, default=str).decode()


CONFIGURATION: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"penchant": {"level": "INFO"}},
}
