"""A workspace's own Prefect server, run in a worker so that it cannot outlive the command."""

import logging
import os
import shutil
import socket
import threading
import time
from pathlib import Path

from filelock import FileLock

from vidmt.errors import VidmtError

LEASES_ON_DISK = "prefect.server.concurrency.lease_storage.filesystem"


def start(home: Path, ui_port: int | None) -> str:
    """Serve on loopback from a thread, with the history kept in `home`; give the API's address."""
    try:
        listener = socket.create_server(("127.0.0.1", ui_port or 0))
    except OSError as error:
        raise VidmtError(f"--port {ui_port}: {os.strerror(error.errno or 0)}") from None
    origin, lasting = f"http://127.0.0.1:{listener.getsockname()[1]}", ui_port is not None
    os.environ |= {
        "PREFECT_HOME": str(home),
        "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": origin,  # else any web page could start runs
        # Kept in memory, a killed server's leases would hold its deployments' turns for ever.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": LEASES_ON_DISK,
        "PREFECT_UI_ENABLED": str(lasting),
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    }
    logging.disable()
    migrated = home / "migrated"
    with FileLock(home.parent / ".locks" / "prefect"):
        if not migrated.exists():
            shutil.rmtree(home, ignore_errors=True)  # a kill may have cut its creation short
            home.mkdir()
        import uvicorn
        from prefect.server.api.server import create_app

        server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=not lasting), lifespan="on"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            if not thread.is_alive():
                raise VidmtError(f"Prefect's server did not start; remove {home}, its history")
            time.sleep(0.05)
        migrated.touch()
    return f"{origin}/api"
