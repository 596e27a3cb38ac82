"""Running a flow from the command line: quietly, and with no server to start by hand."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from vidmt.flows import private_server
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.workspace import Workspace


@contextmanager
def prefect_session(workspace: Workspace) -> Iterator[None]:
    """Uses the server that PREFECT_API_URL names, else one of the workspace's own."""
    with Worker() as worker:
        address = os.environ.get("PREFECT_API_URL") or worker.call(
            private_server.start, workspace.root / ".prefect", timeout=None
        )
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import temporary_settings

        _silence_console()
        with temporary_settings({"api.url": address}):
            try:
                yield
            finally:
                # What is still queued would otherwise fail noisily once the server is gone.
                APILogWorker.drain_all()
                EventsWorker.drain_all()


def _silence_console() -> None:
    """Prefect's own messages still reach its UI."""
    from prefect.logging.configuration import ensure_logging_setup
    from prefect.logging.handlers import PrefectConsoleHandler

    ensure_logging_setup()
    for name in ("", *logging.root.manager.loggerDict):
        for handler in logging.getLogger(name).handlers:
            if isinstance(handler, PrefectConsoleHandler):
                handler.setLevel(logging.CRITICAL + 1)
