"""ffmpeg's only way to the network: a loopback server that fetches through yt-dlp.

ffmpeg ignores a SOCKS proxy, and every user of the machine can read its command line. So it is
given made-up addresses on this server, which is also its HTTP proxy and serves nothing else.
"""

import base64
import os
import re
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urljoin, urlsplit

from vidmt.redaction import redact

BLOCK_BYTES = 2**16
PASSED_ON = ("Content-Type", "Content-Length", "Content-Range", "Accept-Ranges")
PLAYLIST_ADDRESS = re.compile(r'^(?!#)\S.*?(?=\s*$)|(?<=URI=")(?!data:)[^"]+', re.M)

Opener = Callable[[str, dict[str, str]], Any]  # from a URL and headers to yt-dlp's response


class Relay(ThreadingHTTPServer):
    def __init__(self, opener: Opener) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.opener = opener
        self.urls: dict[str, str] = {}  # by the address that ffmpeg knows
        self.errors: list[str] = []
        self._host = f"127.0.0.1:{self.server_address[1]}"
        self._user = f"vidmt:{secrets.token_hex()}"
        self.authorization = f"Basic {base64.b64encode(self._user.encode()).decode()}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def address_for(self, url: str) -> str:
        suffix = re.search(r"\.\w{2,4}$|$", urlsplit(url).path)  # ffmpeg checks a segment's suffix
        address = f"http://{self._host}/{len(self.urls)}{suffix[0] if suffix else ''}"
        self.urls[address] = url
        return address

    @property
    def environment(self) -> dict[str, str]:
        """For ffmpeg. The password is here, where other users cannot read it."""
        plain = {
            key: text for key, text in os.environ.items() if not key.lower().endswith("_proxy")
        }
        return plain | {"http_proxy": f"http://{self._user}@{self._host}"}


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_GET(self) -> None:
        # ffmpeg hangs up whenever it seeks, and what was read ahead of it is wasted.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BLOCK_BYTES)
        given = self.headers.get("Proxy-Authorization", "").encode()
        with suppress(ConnectionError):
            if not secrets.compare_digest(given, self.server.authorization.encode()):
                self._begin(407, {"Proxy-Authenticate": 'Basic realm="vidmt"'})
            elif self.path not in self.server.urls:
                self._begin(404, {})
            else:
                self._pass_on(self.server.urls[self.path])

    def _pass_on(self, url: str) -> None:
        from yt_dlp.utils import YoutubeDLError

        headers = {"Accept-Encoding": "identity", "Range": self.headers.get("Range", "bytes=0-")}
        try:
            with self.server.opener(url, headers) as response:
                block = response.read(BLOCK_BYTES)
                if block.startswith(b"#EXTM3U"):
                    # The response's own URL has lost the password, which segments need too.
                    base = url if redact(url) == redact(response.url) else response.url
                    self._send_playlist(block + response.read(), base)
                    return
                self._begin(response.status, {key: response.get_header(key) for key in PASSED_ON})
                while block:
                    self.wfile.write(block)
                    block = response.read(BLOCK_BYTES)
        except (YoutubeDLError, ValueError) as error:
            self.server.errors.append(str(error))

    def _send_playlist(self, playlist: bytes, base: str) -> None:
        text = PLAYLIST_ADDRESS.sub(
            lambda url: self.server.address_for(urljoin(base, url[0])),
            playlist.decode(errors="replace"),
        ).encode()
        kind = "application/vnd.apple.mpegurl"
        self._begin(200, {"Content-Type": kind, "Content-Length": str(len(text))})
        self.wfile.write(text)

    def _begin(self, status: int, headers: dict[str, str | None]) -> None:
        self.send_response(status)
        for key, value in (headers | {"Connection": "close"}).items():
            if value:
                self.send_header(key, value)
        self.end_headers()

    def log_message(self, *_: Any, **__: Any) -> None:
        """Requests are not logged."""
