"""Running a flow from the command line: quietly, and with no server to start by hand."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import httpx

from vidmt.errors import VidmtError
from vidmt.flows import private_server
from vidmt.flows.private_server import Server
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.workspace import Workspace
from vidmt.redaction import redact


@contextmanager
def prefect_session(
    workspace: Workspace, ui_port: int | None = None, meanwhile: Sequence[Callable[[], object]] = ()
) -> Iterator[Server]:
    """Uses the server that PREFECT_API_URL names, else one of the workspace's own.

    With a `ui_port`, that one also keeps schedules and shows the UI. It takes seconds to start,
    and until it has, the functions of `meanwhile` are called in turn.
    """
    with ThreadPoolExecutor(1) as thread, Worker() as worker:
        if address := os.environ.get("PREFECT_API_URL"):
            server = Server(address)
        else:
            files = workspace.prefect_home, workspace.lock_file("prefect")
            start = thread.submit(worker.call, private_server.start, *files, ui_port, timeout=None)
            for prepare in meanwhile:
                if not start.done():
                    prepare()
            server = start.result()
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import temporary_settings

        _silence_console()
        login: Any = {"api.auth_string": server.login} if server.login else {}
        with temporary_settings({"api.url": server.api, **login}):
            _check_server()
            try:
                yield server
            finally:
                # What is still queued would otherwise fail noisily once the server is gone.
                APILogWorker.drain_all()
                EventsWorker.drain_all()


def _check_server() -> None:
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except httpx.HTTPError as error:
        cause = redact(str(error).partition("\n")[0])
        raise VidmtError(f"the Prefect server of PREFECT_API_URL cannot be used: {cause}") from None


def _silence_console() -> None:
    """Prefect's own messages still reach its UI."""
    from prefect.logging.configuration import ensure_logging_setup
    from prefect.logging.handlers import PrefectConsoleHandler

    ensure_logging_setup()
    for name in ("", *logging.root.manager.loggerDict):
        for handler in logging.getLogger(name).handlers:
            if isinstance(handler, PrefectConsoleHandler):
                handler.setLevel(logging.CRITICAL + 1)
