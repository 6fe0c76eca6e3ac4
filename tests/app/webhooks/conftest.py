import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Receiver(ThreadingHTTPServer):
    """Answers with `status` and `reply_headers`, once `open` is set. `got` has each path, headers and body."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.got, self.status, self.reply_headers, self.open = [], 200, {}, threading.Event()
        self.open.set()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def messages(self):
        return [json.loads(body) for *_, body in self.got]

    def handle_error(self, *_):
        """A sender that gave up has hung up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.server.got.append((self.path, dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
        self.server.open.wait()
        self.send_response(self.server.status)
        for name, value in {"content-length": "0", **self.server.reply_headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receivers():
    started = []

    def start(tls=None):
        started.append(Receiver(tls))
        return started[-1]

    yield start
    for receiver in started:
        receiver.open.set()
        receiver.shutdown()
        receiver.server_close()


@pytest.fixture
def receiver(receivers):
    return receivers()


@pytest.fixture(autouse=True)
def operator_settings(monkeypatch):
    monkeypatch.setenv("PENCHANT_WEBHOOK_NETWORKS", "127.0.0.1")
    monkeypatch.setenv("PENCHANT_SEGMENT_SECRET", "shared secret")
