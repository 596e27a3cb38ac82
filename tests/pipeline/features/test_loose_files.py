"""Pictures among the files that `vidmt extract PATH...` is given."""

from PIL import Image

from tests.support.notices import record_notices
from tests.support.videos import clock_video
from tests.support.workspaces import pipeline_in
from vidmt import open_features

SETTING = "features.appearance.model=tests.support.mylab:Colours"


def test_pictures_are_clips_but_a_poster_never_displaces_its_video(tmp_path, monkeypatch):
    def rows(*paths):
        pipeline_in(tmp_path / "out", SETTING).extract(["appearance"], [*map(str, paths)])
        store = open_features(tmp_path / "out", "appearance", [SETTING])
        return {clip: len(store[clip].values) for clip in store}

    video = clock_video(tmp_path / "in/a.mp4", 3)
    for name in ("a.jpg", "b.png"):
        Image.new("RGB", (64, 48), "red").save(video.with_name(name))
    assert rows(*video.parent.iterdir()) == {"a": 3, "b": 1}
    video.unlink()
    notices = record_notices(monkeypatch)
    assert rows(video.parent) == {"a": 3, "b": 1}
    assert "would be its poster" in notices[0]
