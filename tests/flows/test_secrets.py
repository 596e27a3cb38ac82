"""`vidmt run` from end to end, with secrets in its URLs."""

import json

import pytest

from tests.support.canary import CANARY, leaks, with_password, with_secrets
from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, vidmt


@pytest.mark.downloads
def test_a_canary_in_every_url_is_in_nothing_that_a_whole_job_writes(tmp_path, server, ffmpeg):
    folder, on_youtube = tmp_path / "workspace", "youtubexxxx_000000_000002"
    clip_workspace(folder, "ab")
    server.login = f"user:{CANARY}"
    for start, name in enumerate(["a.mp4", "b.mp4", "c.mp4", "d.mp4", on_youtube[:11]]):
        server.files[name] = clock_video(tmp_path / "v.mp4", 2, 9 * start).read_bytes()
    for split, clips in {"train": "ab", "dev": "c", "test": ["d", "absent"]}.items():
        rows = [{"clip": clip, "url": with_secrets(f"{server.url}/{clip}.mp4")} for clip in clips]
        rows += [{"clip": on_youtube}] * (split == "test")
        lines = (json.dumps(row | {"source": "A bin.", "target": "箱子。"}) for row in rows)
        server.files[f"{split}.jsonl"] = "\n".join(lines).encode()
    settings = {
        **{
            f"corpus.{n}": with_secrets(f"{server.url}/{n}.jsonl") for n in ("train", "dev", "test")
        },
        "videos.sources": '["kinetics-mirror", "youtube"]',
        "videos.mirror_url": with_password(server.url),
        "videos.youtube_url": with_secrets(f"{server.url}/{{id}}"),
    }
    options = ["-C", folder, *(f"--set={key}={value}" for key, value in settings.items())]
    commands = [["run"], ["status", "--missing", folder / "missing.csv"], ["runs"]]
    commands += [["review", "write", folder / "sheet.csv"]]
    printed = [vidmt(*command, *options) for command in commands]
    assert "5 fetched" in printed[0].stdout
    assert [*folder.glob("runs/*/run.json")] and [*folder.glob("report/**/index.html")]
    # A downloaded corpus is the user's own file, which holds the clips' URLs.
    own = [file.name for file in folder.glob("captions/*.jsonl")]
    assert leaks(folder, *(each.stdout + each.stderr for each in printed), own_files=own) == []
