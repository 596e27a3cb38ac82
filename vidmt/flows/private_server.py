"""A workspace's own Prefect server, run in a worker so that it cannot outlive the command.

It asks for a password, and its files are closed to other users.
"""

import gc
import logging
import os
import secrets
import signal
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vidmt.errors import VidmtError
from vidmt.storage.files import write_bytes
from vidmt.storage.locks import SharedLock, exclusive_lock, is_locked

LEASES_ON_DISK = "prefect.server.concurrency.lease_storage.filesystem"
PRIVATE = 0o700

_held: list[SharedLock] = []  # for as long as the worker lives


class Server(NamedTuple):
    api: str
    login: str | None = None  # "user:password"
    login_file: Path | None = None


def start(home: Path, lock: Path, ui_port: int | None) -> Server:
    """Serve on loopback from a thread, with the history kept in `home`."""
    # Slurm signals every process of a job, and the flow has yet to report how it ended.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logging.disable()
    gc.disable()  # starting makes many objects, and little garbage
    try:
        listener = socket.create_server(("127.0.0.1", ui_port or 0))
    except OSError as error:
        raise VidmtError(f"--port {ui_port}: {os.strerror(error.errno or 0)}") from None
    origin, lasting = f"http://127.0.0.1:{listener.getsockname()[1]}", ui_port is not None
    with exclusive_lock(lock, wait=True):  # others may open the lock, but nothing after it
        os.umask(0o077)
        home = _private_home(home)
        login, login_file = _login(home, lasting)
        _configure(home, origin, login, lasting)
        migrated = home / "migrated"
        if not migrated.exists():  # a kill may have cut the database's creation short
            for ending in ("", "-wal", "-shm"):
                (home / f"prefect.db{ending}").unlink(missing_ok=True)
        import uvicorn
        from prefect.server.api.server import create_app

        server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=not lasting), lifespan="on"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            if not thread.is_alive():
                history = home / "prefect.db"
                raise VidmtError(f"Prefect's server did not start; remove {history}, its history")
            time.sleep(0.05)
        migrated.touch()
    gc.freeze()
    gc.enable()
    return Server(f"{origin}/api", login, login_file)


def _private_home(shared: Path) -> Path:
    """The history is in SQLite's write-ahead mode, which two machines cannot use at once.

    So a second machine keeps its own in a folder inside, as does a second user.
    """
    host, record = socket.gethostname(), shared / "in-use-on"
    with suppress(PermissionError):
        shared.chmod(PRIVATE)
        if not is_locked(record):
            record.write_text(host)
        if record.read_text() == host:
            _held.append(SharedLock(record))
            return shared
    own = shared / f"{host}-{os.getuid()}"
    own.mkdir(PRIVATE, exist_ok=True)
    return own


def _login(home: Path, lasting: bool) -> tuple[str, Path | None]:
    """Only a server that people log in to keeps its password in a file."""
    if chosen := os.environ.get("PREFECT_API_AUTH_STRING"):
        return chosen, None
    login, file = f"admin:{secrets.token_urlsafe(24)}", home / "vidmt-login"
    if not lasting:
        return login, None
    if not (file.exists() and file.read_text().strip()):
        write_bytes(file, f"{login}\n".encode())
    return file.read_text().strip(), file


def _configure(home: Path, origin: str, login: str, lasting: bool) -> None:
    """Prefect reads its settings on import."""
    database = f"sqlite+aiosqlite:///{home / 'prefect.db'}"
    os.environ |= {
        "PREFECT_HOME": str(home),
        # By either name, the environment may lead to the database of the user's own server.
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": database,
        "PREFECT_API_DATABASE_CONNECTION_URL": database,
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_API_AUTH_STRING": login,
        "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": origin,  # else any web page could start runs
        # Kept in memory, a killed server's leases would hold its deployments' turns for ever.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": LEASES_ON_DISK,
        "PREFECT_UI_ENABLED": str(lasting),
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    }
