"""A text file as blocks of whole lines in UTF-8, which is what Polars parses."""

import codecs
from collections.abc import Iterator

from penchant.tables.files import File
from penchant.tables.limits import MAX_LINE_BYTES, MIB
from penchant_models.errors import BadInput, Option

BLOCK_BYTES = 4 * MIB
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")


def text_blocks(
    file: File, encoding: str | None, span: range | None = None, size: int | None = None
) -> Iterator[bytes]:
    """Blocks of about `size` bytes, from the whole file or from the bytes in `span`. Each ends with a line feed."""
    rest = b""
    for chunk in as_utf8(_chunks(file, span, size or BLOCK_BYTES), encoding, file.name):
        block = rest + chunk
        _refuse_zero_bytes(block, file.name)
        if b"\n" not in block:
            block = block[:-1].replace(b"\r", b"\n") + block[-1:]  # Excel for Mac ends lines with a lone return.
        end = block.rfind(b"\n") + 1
        if (block.find(b"\n") if end else len(block)) > MAX_LINE_BYTES:
            raise BadInput(f"{file.name} has a line longer than {MAX_LINE_BYTES // MIB} MiB, which is the limit.")
        rest = block[end:]
        if end:
            yield block[:end]
    if rest.strip(b"\x1a"):
        yield rest + b"\n"


def block_bytes(columns: int) -> int:
    """Larger when many columns are read, since each has a fixed cost in each block."""
    return BLOCK_BYTES * min(1 + columns // 20, 8)


def _refuse_zero_bytes(block: bytes, name: str) -> None:
    if (at := block.find(b"\0")) >= 0:
        before = block[max(at - 30, 0) : at].decode(errors="ignore")
        raise BadInput(
            f"{name} holds a zero byte, after {before!r}, so it is damaged "
            f"or is not text, Parquet or Excel. If it is UTF-16 text, pass {Option('encoding', 'utf-16-le')}."
        )


def _chunks(file: File, span: range | None, size: int) -> Iterator[bytes]:
    """Chunks that run on to the end of a line where one is near, so that few need to be cut and joined again."""
    with file.open() as stream:
        if span:
            stream.seek(span.start)
        while chunk := stream.read(min(size, span.stop - stream.tell()) if span else size):
            file.check_expansion(stream.tell())
            yield chunk if chunk.endswith(b"\n") else chunk + stream.readline(MIB)


def as_utf8(chunks: Iterator[bytes], encoding: str | None, name: str) -> Iterator[bytes]:
    """One file's chunks in UTF-8. Unless the encoding is given, chardet tells it from the first that is not ASCII."""
    decoder = None
    try:
        for chunk in chunks:
            if decoder is None and (encoding or not chunk.isascii()):
                from chardet import detect

                encoding = encoding or detect(chunk, max_bytes=len(chunk), include_encodings=ENCODINGS)["encoding"]
                if encoding is None:
                    raise BadInput(f"{name} is damaged, or is not text, Parquet or Excel.")
                "".encode(encoding)  # Refuses the codecs that are not for text.
                decoder = codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(chunk).encode().removeprefix(codecs.BOM_UTF8) if decoder else chunk
        if decoder:
            decoder.decode(b"", final=True)
    except LookupError:
        raise BadInput(f"There is no encoding called {encoding!r}.", "encoding") from None
    except UnicodeError:
        raise BadInput(
            f"{name} is not all {encoding} text. If it is a table, name its encoding with {Option('encoding')}.",
            "encoding",
        ) from None
