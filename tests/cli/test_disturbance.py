import shutil
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.disturbance import assert_same_features, finish, kill_and_rerun, make_workspace
from tests.support.workspaces import pipeline_in, vidmt

pytestmark = pytest.mark.usefixtures("ffmpeg")


def test_kills_lose_nothing(tmp_path):
    assert min(kill_and_rerun(tmp_path, kills=4).values()) >= 1


def test_a_full_disk_is_reported_and_loses_nothing(tmp_path, server):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=9m", "none", disk]).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        undisturbed = make_workspace(tmp_path / "undisturbed", server)
        folder = shutil.copytree(undisturbed, disk / "workspace")
        finish(undisturbed)
        for step, room in [("fetch", 20_000), ("fetch", 70_000), ("extract", 60_000)]:
            (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - room))
            message = vidmt(step, "-C", folder, status=1).stderr
            assert any(cause in message for cause in ("No space left", "disk is full", "disk I/O"))
            (disk / "ballast").unlink()
            if room == 70_000:
                vidmt("fetch", "-C", folder)
        finish(folder)
        assert_same_features(folder, undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_second_writer_is_turned_away_but_readers_are_not(tmp_path, server):
    folder = make_workspace(tmp_path, server)
    vidmt("fetch", "-C", folder)
    with pipeline_in(folder).workspace.exclusive("downloads", "features"):
        for command in (["fetch"], ["extract"], ["gc", "--yes"]):
            assert "another vidmt command" in vidmt(*command, "-C", folder, status=1).stderr
        for command in ("status", "verify", "gc"):
            vidmt(command, "-C", folder)


def test_a_worker_and_its_children_die_with_their_parent():
    code = (
        "import subprocess; from vidmt.pipeline.worker import Worker;"
        "Worker().call(subprocess.call, ['sleep', '60'], timeout=None)"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as parent:
        while len(family := psutil.Process(parent.pid).children(recursive=True)) < 2:
            time.sleep(0.05)
        parent.kill()
    _, alive = psutil.wait_procs(family, timeout=5)
    assert not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]
