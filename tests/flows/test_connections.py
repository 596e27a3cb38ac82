"""Nothing phones home."""

import subprocess
import sys

from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, vidmt


def test_the_watch_sees_a_connection(hosts_contacted):
    attempt = "import socket; socket.create_connection(('127.0.0.2', 9))"
    assert subprocess.run([sys.executable, "-c", attempt], capture_output=True).returncode
    assert hosts_contacted() == {"127.0.0.2"}


def test_commands_turn_only_to_the_hosts_in_the_settings(tmp_path, server, ffmpeg, hosts_contacted):
    folder, video = tmp_path / "work", clock_video(tmp_path / "clip.mp4", 2, 0)
    server.files["c.mp4"] = video.read_bytes()
    clip_workspace(folder, ["a", "b", {"clip": "c", "url": f"{server.url}/c.mp4"}])
    for start, clip in enumerate("ab"):
        clock_video(folder / f"clips/{clip}.mp4", 2, start)
    for command in [
        ["doctor"],
        ["run"],
        ["translate", "A bin.", "--video", video],
        ["review", "write", tmp_path / "sheet.csv", "--kind", "post-edit"],
        ["status"],
        ["verify"],
        ["gc", "--yes"],
    ]:
        vidmt(*command, "-C", folder, "--set", "features.appearance.weights=random")
    vidmt("init", tmp_path / "new")
    assert "c.mp4" in server.requests
    assert hosts_contacted() == {"127.0.0.1"}
