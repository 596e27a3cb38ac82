"""A Prefect server for one command, run in a worker so that it cannot outlive the command."""

import logging
import os
import shutil
import socket
import threading
import time
from pathlib import Path

from filelock import FileLock

from vidmt.errors import VidmtError


def start(home: Path) -> str:
    """Serve on loopback from a thread, with the history kept in `home`; give the API's address."""
    os.environ |= {"PREFECT_HOME": str(home), "PREFECT_UI_ENABLED": "false"}
    os.environ["PREFECT_API_BLOCKS_REGISTER_ON_START"] = "false"
    logging.disable()
    migrated = home / "migrated"
    with FileLock(home.parent / ".locks" / "prefect"):
        if not migrated.exists():
            shutil.rmtree(home, ignore_errors=True)  # a kill may have cut its creation short
            home.mkdir()
        import uvicorn
        from prefect.server.api.server import create_app

        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True), lifespan="on"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            if not thread.is_alive():
                raise VidmtError(f"Prefect's server did not start; remove {home}, its history")
            time.sleep(0.05)
        migrated.touch()
    return f"http://127.0.0.1:{listener.getsockname()[1]}/api"
