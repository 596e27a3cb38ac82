import inspect

import numpy as np
import pytest

import vidmt
from tests.support.manual import code_blocks
from tests.support.paths import DOCS
from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, write_rows


@pytest.mark.downloads
def test_the_manuals_page_runs_as_it_is_written(tmp_path, monkeypatch):
    folder = tmp_path / "workspace"
    clip_workspace(folder, "abc")
    write_rows(folder / "test.jsonl", [{"clip": "d", "source": "A bin.", "target": "箱子。"}])
    settings = (
        (folder / "vidmt.toml").read_text().replace("[corpus]", '[corpus]\ntest = "test.jsonl"')
    )
    (folder / "vidmt.toml").write_text(settings)
    for start, clip in enumerate("abcd"):
        clock_video(folder / f"clips/{clip}.mp4", 2, 9 * start)
    (tmp_path / "clip.mp4").symlink_to(folder / "clips/d.mp4")
    monkeypatch.chdir(tmp_path)

    names = {}
    exec("\n".join(code_blocks(DOCS / "python.md", "python")), names)
    assert names["result"].fetch.fetched == 4
    assert names["result"].twin.run in [each.run for each in names["pipeline"].runs()]
    alone = vidmt.extract_features(
        "clip.mp4", "appearance", [*names["small"], "features.appearance.size=64"]
    )
    np.testing.assert_allclose(alone.values, names["store"]["d"].values, atol=0.05, rtol=0.02)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["clip.mp4", "workspace"]


@pytest.mark.parametrize("name", vidmt.__all__)
def test_what_is_public_is_documented(name):
    public = getattr(vidmt, name)
    assert public.__doc__
    own = vars(public).items() if inspect.isclass(public) else []
    assert [
        n for n, each in own if inspect.isfunction(each) and n[0] != "_" and not each.__doc__
    ] == []


def test_a_folder_that_is_no_workspace_is_refused(tmp_path):
    with pytest.raises(vidmt.VidmtError, match=r"has no vidmt\.toml"):
        vidmt.Pipeline(tmp_path)
