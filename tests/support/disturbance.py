"""Killing `fetch` and `extract` at random moments: `python -m tests.support.disturbance 50`."""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import vidmt as package
from reference.agreement import cosines
from tests.support.server import Server
from tests.support.videos import clock_video
from tests.support.workspaces import COMMAND, clip_workspace, vidmt

# Parts are published after every clip, so that kills also land inside a publication.
EAGER = (
    "import vidmt.storage.part_series as parts, vidmt.cli as cli;"
    "parts.MIN_SECONDS_PER_PART = 0; cli.main()"
)


def make_workspace(folder, server):
    """Clips from a folder, an archive and a web server; one is corrupt."""
    clips = [f"video{n:06d}_000002_000012" for n in range(24)]
    clip_workspace(folder, clips)
    settings = (folder / "vidmt.toml").read_text().replace("http://127.0.0.1:9", server.url)
    (folder / "vidmt.toml").write_text(settings.replace('["clips"]', '["clips", "youtube"]'))
    for number, clip in enumerate(clips):
        place = "clips" if number < 14 else "packed" if number < 20 else "web"
        path = clock_video(folder / place / f"{clip}.mp4", 14, 7 * number)
        if place == "web":
            server.files[clip[:11]] = path.read_bytes()
    shutil.make_archive(folder / "clips/packed", "gztar", folder / "packed")
    (folder / f"clips/{clips[0]}.mp4").write_bytes(b"junk")
    return folder


def finish(folder):
    for command in ("fetch", "extract", "verify"):
        vidmt(command, "-C", folder)


def assert_same_features(folder, undisturbed):
    found, wanted = (package.open_features(each, "appearance") for each in (folder, undisturbed))
    assert sorted(found) == sorted(wanted)
    assert len(wanted) == 23
    for clip, features in wanted.items():
        np.testing.assert_equal(found[clip].times, features.times)
        assert cosines(found[clip].values, features.values).min() > 0.9999


def kill_once(step, folder, delay):
    """`delay` counts from the first sign of work. False if the command finished first."""

    def signs():
        if step == "fetch":
            return {file.stat().st_mtime_ns for file in folder.glob("ledger.sqlite")}
        return {*folder.glob("features/*/part-*")}

    before = signs()
    command = [sys.executable, "-c", EAGER, step, "-C", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not signs() - before:
            time.sleep(0.002)
        time.sleep(delay)
        process.kill()
    assert process.returncode in (0, -9)
    return process.returncode == -9


def kill_and_rerun(root, kills):
    draw, landed, rounds = random.Random(0), {"fetch": 0, "extract": 0}, 0
    with Server() as server:
        fresh = make_workspace(root / "fresh", server)
        finish(undisturbed := shutil.copytree(fresh, root / "undisturbed"))
        while sum(landed.values()) < kills:
            rounds += 1
            folder = shutil.copytree(fresh, root / f"round-{rounds}")
            for step, longest in {"fetch": 1.5, "extract": 0.08}.items():
                for _ in range(min(5, kills // 2)):
                    landed[step] += kill_once(step, folder, draw.uniform(0, longest))
                subprocess.run([COMMAND, step, "-C", folder], check=True, capture_output=True)
            vidmt("verify", "-C", folder)
            assert_same_features(folder, undisturbed)
    return landed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("Survived these kills:", kill_and_rerun(Path(scratch), int(sys.argv[1])))
