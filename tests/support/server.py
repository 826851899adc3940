"""An index's folder, served over HTTP on a port of our own."""

import base64
import re
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit


@dataclass
class Served:
    folder: Path
    ranges: str = "all"  # or "none", "from the start" (but not from the end), "cut short" or "garbled"
    credentials: str | None = None  # "user:password"
    address: str = ""  # "127.0.0.1:4242"
    answers: list = field(default_factory=list)  # (path, whether it is a part, bytes)

    def bytes_of(self, name):
        return sum(size for path, _, size in self.answers if name in path and path.endswith(".whl"))

    def sent_whole(self, name):
        return any(name in path and path.endswith(".whl") and not is_part for path, is_part, _ in self.answers)


class _Handler(BaseHTTPRequestHandler):
    """It is a proxy too: whatever host a request names, the answer comes from the folder."""

    def do_GET(self):
        served = self.server.served
        path = served.folder / urlsplit(self.path).path.lstrip("/")
        path = path / "index.html" if path.is_dir() else path
        token = base64.b64encode((served.credentials or "").encode()).decode()
        if served.credentials and self.headers["Authorization"] != f"Basic {token}":
            return self._answer(401)
        if not path.is_file():
            return self._answer(404)
        content = path.read_bytes()
        asked = served.ranges != "none" and re.fullmatch(r"bytes=(\d*)-(\d+)", self.headers["Range"] or "")
        if not asked:
            offer = {} if served.ranges == "none" else {"Accept-Ranges": "bytes"}
            return self._answer(200, content, {"Content-Type": "text/html"} if path.suffix == ".html" else offer)
        if not asked[1] and served.ranges == "from the start":
            return self._answer(501)
        start, end = (int(asked[1]), int(asked[2]) + 1) if asked[1] else (max(len(content) - int(asked[2]), 0), None)
        part = content[start:end]
        headers = {
            "Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(content)}",
            "Content-Length": len(part),
        }
        if asked[1] and served.ranges in ("cut short", "garbled"):
            part = part[: len(part) // 2] if served.ranges == "cut short" else part.replace(b"int", b"INT")
        return self._answer(206, part, headers)

    do_HEAD = do_GET

    def _answer(self, status, content=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if content and self.command == "GET":
            self.server.served.answers.append((self.path, status == 206, len(content)))
            with suppress(ConnectionError):  # a client that wanted a part hangs up on the whole
                self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder, certificate=None, client_certificate=None, **behaviour):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            if client_certificate:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(client_certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.served = Served(folder, address=f"127.0.0.1:{server.server_port}", **behaviour)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.served
        finally:
            server.shutdown()


def write_certificate(path):
    """Signed by itself, for 127.0.0.1, with its key in the same file."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"]
    subject = ["-subj", f"/CN={path.stem}", "-addext", "subjectAltName=IP:127.0.0.1"]
    path.write_bytes(
        subprocess.run(["openssl", "req", "-x509", *key, *subject], capture_output=True, check=True).stdout
    )
    return path
