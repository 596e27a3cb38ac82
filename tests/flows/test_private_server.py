"""One `run` with its own Prefect server, watched from outside and then stopped as Slurm would."""

import signal
import sqlite3
import sys
from contextlib import closing
from types import SimpleNamespace

import httpx
import psutil
import pytest

from tests.support.random_commands import changed, foreign_files
from tests.support.server import Server
from tests.support.services import running, wait_for
from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace
from vidmt import open_features
from vidmt.errors import VidmtError

SECRET = "c4n4ry-0f-a-s1gnature"
CLIPS = [f"clip{number}" for number in range(40)]


def listening_ports(process):
    connections = [each for child in process.children() for each in child.net_connections()]
    return [each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN]


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    folder, log = (tmp_path_factory.mktemp(name) for name in ("work", "log"))
    clip_workspace(folder, CLIPS)
    video = clock_video(folder / "video.mp4", 2, 0).read_bytes()
    for clip in CLIPS:
        (folder / f"clips/{clip}.mp4").write_bytes(video)
    mine = foreign_files(folder, [".prefect"])
    with Server() as server:
        server.files[f"signed.jsonl?X-Amz-Signature={SECRET}"] = (
            folder / "train.jsonl"
        ).read_bytes()
        settings = [
            f"corpus.train={server.url}/signed.jsonl?X-Amz-Signature={SECRET}",
            "features.appearance.weights=random",
            "features.appearance.fps=10",
            "features.appearance.size=160",
            "extraction.batch_size=10",
        ]
        # With a shard for every clip or two, the disk shows that extraction is under way.
        code = "import vidmt.storage.shards as s, vidmt.cli as c; s.SHARD_BYTES = 60_000; c.main()"
        run = [sys.executable, "-c", code, "run", "-C", folder, *(f"--set={s}" for s in settings)]
        with running(run, log / "run.log") as process:
            shard = "features/*/part-*/values/c.0.0"
            wait_for(lambda: [*folder.glob(shard)] or process.poll() is not None, pause=0.05)
            (port,) = listening_ports(process)
            process.suspend()
            answer = httpx.post(f"http://127.0.0.1:{port}/api/flow_runs/filter", timeout=60)
            for each in [process, *process.children(recursive=True)]:
                each.send_signal(signal.SIGTERM)
            process.resume()
            status = process.wait(120)
    (history,) = [file for file in folder.glob(".*prefect/prefect.db") if file.stat().st_size > 99]
    output = (log / "run.log").read_text()
    return SimpleNamespace(**locals())


def test_a_foreign_prefect_folder_is_left_alone(stopped):
    assert changed(stopped.mine) == []


def test_other_users_reach_neither_the_api_nor_the_history(stopped):
    assert stopped.answer.status_code == 401
    assert stopped.history.parent.stat().st_mode & 0o077 == 0


def test_a_signed_url_works_and_reaches_neither_prefect_nor_the_output(stopped):
    files = [file for file in stopped.history.parent.rglob("*") if file.is_file()]
    assert [file for file in files if SECRET.encode() in file.read_bytes()] == []
    assert SECRET not in stopped.output


def test_sigterm_in_a_flow_saves_the_open_part_and_says_so(stopped):
    assert stopped.status == 143
    saved = len(open_features(stopped.folder, "appearance", stopped.settings))
    assert 0 < saved < len(CLIPS)
    assert f"features of {saved} clips" in stopped.output
    assert "Traceback" not in stopped.output
    with closing(sqlite3.connect(stopped.history)) as history:
        assert history.execute("SELECT state_type FROM flow_run").fetchall() == [("CRASHED",)]


def test_an_error_loses_the_secrets_of_its_causes_before_prefect_sees_it():
    from vidmt.flows.secrets import redacting_errors

    with pytest.raises(VidmtError, match="ValueError: it failed") as caught, redacting_errors():
        raise ValueError("it failed") from OSError(f"http://me:{SECRET}@127.0.0.1/corpus.csv")
    assert (caught.value.__cause__, caught.value.__suppress_context__) == (None, True)
