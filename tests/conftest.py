import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # the test processes already fill the cores
os.environ.pop("PREFECT_API_URL", None)
# A shell starts background jobs with Ctrl-C ignored, which commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def need(present, what):
    """CI provides everything, so there a missing part is a failure."""
    if not present:
        (pytest.fail if os.environ.get("VIDMT_NO_SKIPS") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def shared():
    need(os.environ.get("VIDMT_SHARED"), "real clips and captions in VIDMT_SHARED")
    return Path(os.environ["VIDMT_SHARED"]).resolve()


@pytest.fixture(scope="session")
def ffmpeg():
    need(shutil.which("ffmpeg"), "ffmpeg")


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    from reference.checkpoints import write_checkpoints

    folder = write_checkpoints(tmp_path_factory.mktemp("checkpoints"))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def hosts_contacted(tmp_path, monkeypatch):
    """By the processes that the test starts. Any but 127.0.0.1 is refused, and still counted."""
    log = tmp_path / "hosts.txt"
    log.touch()
    monkeypatch.setenv("WATCHED_HOSTS", str(log))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "support/watch"))
    # What would hide a connection, and what the product must set for itself.
    for name in [*os.environ]:
        if re.search("_proxy|DO_NOT_TRACK|TELEMETRY|ANALYTICS|HF_HUB_OFFLINE", name, re.I):
            monkeypatch.delenv(name)
    return lambda: set(log.read_text().split())
