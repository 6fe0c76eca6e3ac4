"""Adobe's sign-in and Target's audiences API on 127.0.0.1, as Adobe's documents describe them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

V3 = "application/vnd.adobe.target.v3+json"
CREDENTIAL = {"grant_type": "client_credentials", "client_id": "id-1", "client_secret": "s3cret", "scope": "openid,x"}


class StandIn(HTTPServer):
    """`now` is its clock, which `sleep` moves. `faults` are statuses for the next calls, which still take effect."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.audiences, self.calls, self.faults, self.tokens, self.now = {}, [], [], 0, 0.0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def sleep(self, seconds):
        self.now += seconds

    def add(self, **fields):
        number = len(self.audiences) + 1
        self.audiences[number] = {"id": number, "status": "saved", "origin": "target", "type": "reusable", **fields}
        return self.audiences[number]

    def answer(self, method, path, query, headers, body):
        if path == "/ims/token/v3":
            if dict(parse_qsl(body)) != CREDENTIAL:
                return 400, {"error": "invalid_client"}
            self.tokens += 1
            return 200, {"access_token": f"t{self.tokens}", "token_type": "bearer", "expires_in": 86399}
        if (headers["Authorization"], headers["X-Api-Key"]) != (f"Bearer t{self.tokens}", "id-1"):
            return _error(401, "Unauthorized")
        if headers["Content-Type" if body else "Accept"] != V3:
            return _error(406, "Unsupported.Feature")
        if sum(self.now - at < 60 for at, _, _ in self.calls) >= 50:
            status, content = _error(503, "Busy")
        else:
            status, content = self._audiences(method, path, query, json.loads(body or "{}"))
        self.calls.append((self.now, method, status))
        return _error(fault, "Fault") if self.faults and (fault := self.faults.pop(0)) else (status, content)

    def _audiences(self, method, path, query, body):
        base, _, number = path.partition("/audiences")
        if base != "/acme/target":
            return _error(404, "Not.Found")
        if number:
            self.audiences[int(number[1:])].update(body)
            return 200, self.audiences[int(number[1:])]
        if method == "GET":
            listed = [{key: one[key] for key in ("id", "name", "status")} for one in self.audiences.values()]
            start = int(query.get("offset", 0))
            return 200, {"total": len(listed), "audiences": listed[start : start + int(query.get("limit", 2**31 - 1))]}
        if any(one["name"] == body["name"] for one in self.audiences.values()) or len(body["name"]) > 255:
            return _error(400, "Invalid.Name")
        return 201, self.add(**body)


def _error(status, code):
    return status, {"httpStatus": status, "requestId": "r", "errors": [{"errorCode": code, "message": code}]}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status, content = self.server.answer(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_GET = do_POST = do_PUT = _serve  # noqa: N815

    def log_message(self, *_):
        pass
