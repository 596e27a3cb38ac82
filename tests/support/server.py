"""Loopback servers: one serves byte ranges and misbehaves on request, one is a SOCKS proxy."""

import base64
import re
import select
import socket
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import unquote

KINDS = {
    b"\x1aE\xdf\xa3": "video/webm",
    b"<MPD": "application/dash+xml",
    b"<?xm": "application/dash+xml",
    b"#EXT": "application/vnd.apple.mpegurl",
}


class InBackground:
    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Server(InBackground, ThreadingHTTPServer):
    """`faults[path]` is used up a request at a time: None, "cut", "stall" or (status, text).

    A query is ignored unless a file's name holds it. With `login` set, as "user:password", or
    `query`, every request must bring it.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests = {}, defaultdict(list), []
        self.login = self.query = None
        self.client_ports = set()
        self.on_request = lambda: None
        self.closing = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(self.path.lstrip("/"))
        path = path if path in self.server.files else path.partition("?")[0]
        self.server.requests.append(path)
        self.server.client_ports.add(self.client_address[1])
        self.server.on_request()
        faults = self.server.faults[path]
        fault = faults.pop(0) if faults else None
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if self.server.login not in (None, login.decode()) or not self.path.endswith(
            self.server.query or ""
        ):
            fault = (401, "Unauthorized")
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


class SocksProxy(InBackground, ThreadingTCPServer):
    """SOCKS 5, leading only to one `Server`. `ports` are those from which it connected there."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), SocksHandler)
        self.url = f"socks5://127.0.0.1:{self.server_address[1]}"
        self.target, self.ports, self.closing = target.server_address, set(), threading.Event()


class SocksHandler(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        read, write = self.rfile.read, self.wfile.write
        read(read(2)[1])  # the ways of logging in that the client offers
        write(b"\5\0")
        read((4 if read(4)[3] == 1 else read(1)[0]) + 2)  # the address and port that it asks for
        with socket.create_connection(self.server.target) as onward, suppress(ConnectionError):
            self.server.ports.add(onward.getsockname()[1])
            write(b"\5\0\0\1" + bytes(6))
            other = {onward: self.connection, self.connection: onward}
            while block := (ready := select.select([*other], [], [])[0][0]).recv(2**16):
                other[ready].sendall(block)
