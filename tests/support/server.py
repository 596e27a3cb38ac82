"""A loopback web server that serves byte ranges, and misbehaves on request."""

import re
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

KINDS = {b"\x1aE\xdf\xa3": "video/webm", b"<MPD": "application/dash+xml"}


class Server(ThreadingHTTPServer):
    """`faults[path]` is used up a request at a time: None, "cut", "stall" or (status, text)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests = {}, defaultdict(list), []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(self.path.lstrip("/"))
        self.server.requests.append(path)
        faults = self.server.faults[path]
        fault = faults.pop(0) if faults else None
        with suppress(ConnectionError):
            if fault == "stall":
                self.server.closing.wait(120)
            elif isinstance(fault, tuple) or path not in self.server.files:
                self.send_response(*(fault if isinstance(fault, tuple) else (404,)))
                self.end_headers()
            else:
                self.send_file(self.server.files[path], cut=fault == "cut")

    def send_file(self, content, cut):
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        first, last = (
            (int(asked[1]), int(asked[2] or len(content) - 1)) if asked else (0, len(content) - 1)
        )
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(content)}")
        self.send_header("Content-Type", KINDS.get(content[:4], "video/mp4"))
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", str(last + 1 - first))
        self.end_headers()
        self.wfile.write(content[first : int(0.7 * len(content)) if cut else last + 1])

    def log_message(self, *_):
        pass
