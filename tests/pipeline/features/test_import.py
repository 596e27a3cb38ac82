import zipfile

import numpy as np
import pytest

import vidmt as package
from tests.support.workspaces import vidmt, write_rows
from vidmt.errors import VidmtError
from vidmt.pipeline.features.importing import import_features
from vidmt.pipeline.workspace import Workspace


class Bomb:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return self.file.touch, ()


def test_the_official_i3d_layout(tmp_path):
    clips = {f"-clip{n}": np.random.default_rng(n).random((1, 30 + n, 1024), "f") for n in range(3)}
    with zipfile.ZipFile(tmp_path / "trainval.zip", "w") as archive:
        archive.writestr("__MACOSX/._-clip0.npy", "resource fork")
        for clip, values in clips.items():
            with archive.open(f"../val/{clip}.npy", "w") as member:
                np.save(member, values)
    workspace = Workspace.open(tmp_path / "w")
    counts = [
        import_features(workspace, "motion", tmp_path / "trainval.zip").imported for _ in "12"
    ]
    assert counts == [3, 0]
    store = package.open_features(tmp_path / "w", "motion")
    for clip, values in clips.items():
        np.testing.assert_equal(store[clip].values, values[0].astype(np.float16))
        assert store[clip].times is None


def test_boxes_and_times_are_optional_clip_by_clip(tmp_path):
    values, boxes = np.ones((2, 3, 8)), np.full((2, 3, 4), 0.5)
    np.savez(tmp_path / "full.npz", features=values, boxes=boxes, times=[0.5, 1.5])
    np.save(tmp_path / "bare.npy", values)
    import_features(Workspace.open(tmp_path / "w"), "objects", tmp_path)
    store = package.open_features(tmp_path / "w", "objects")
    np.testing.assert_equal(store["full"].boxes, boxes)
    assert store["full"].times.tolist() == [0.5, 1.5]
    assert store["bare"].boxes is None


def test_bad_files_are_named_and_the_rest_are_kept(tmp_path):
    for clip in ("good1", "good2", "good3"):
        np.save(tmp_path / f"{clip}.npy", np.ones((4, 8)))
    np.save(tmp_path / "a-wide.npy", np.ones((4, 9)))
    np.save(tmp_path / "flat.npy", np.ones(8))
    np.save(tmp_path / "nan.npy", np.full((4, 8), np.nan))
    np.save(tmp_path / "huge.npy", np.full((4, 8), 1e6))
    np.save(tmp_path / "pickled.npy", np.array([Bomb(tmp_path / "exploded")]))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "good1.npy").read_bytes()[:-9])
    lines = vidmt("import", "motion", tmp_path, "-C", tmp_path / "w", status=1).stdout.splitlines()
    causes = {
        "a-wide": "(9,)",
        "flat": "shape",
        "nan": "NaN",
        "huge": "too large",
        "pickled": "pickled",
        "cut": "cannot be read",
    }
    for name, cause in causes.items():
        assert any(cause in line.partition(f"{name}.npy")[2] for line in lines)
    assert sorted(package.open_features(tmp_path / "w", "motion")) == ["good1", "good2", "good3"]
    assert not (tmp_path / "exploded").exists()


def test_two_files_for_one_clip_are_refused(tmp_path):
    for folder in ("train", "val"):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "a.npy", np.ones((1, 2)))
    with pytest.raises(VidmtError, match="same clip"):
        import_features(Workspace.open(tmp_path), "motion", tmp_path)


def test_bigvideos_files_and_a_pictures_vector_reach_their_clips(tmp_path):
    rows = [{"clip": clip, "source": "A bin.", "target": "箱"} for clip in ("7", "photo.jpg")]
    write_rows(tmp_path / "train.jsonl", rows)
    values = np.random.default_rng(0).random((12, 8), "f")
    np.savez_compressed(tmp_path / "7.npz", features=values)
    np.save(tmp_path / "photo.npy", values[0])
    workspace = Workspace.open(tmp_path, ["corpus.train=train.jsonl"])
    import_features(workspace, "appearance", tmp_path)
    store = package.open_features(tmp_path, "appearance")
    np.testing.assert_equal(store["7"].values, values.astype(np.float16))
    np.testing.assert_equal(store["photo.jpg"].values, values[:1].astype(np.float16))
    np.save(tmp_path / "photo.jpg.npy", values[0])
    with pytest.raises(VidmtError, match="same clip"):
        import_features(workspace, "appearance", tmp_path)


def test_a_grid_is_imported_where_the_settings_name_one(tmp_path):
    for name, shape in {"picture": (4, 8), "video": (3, 4, 8), "other": (1, 9, 8)}.items():
        np.save(tmp_path / f"{name}.npy", np.ones(shape))
    settings = ["features.appearance.model=imported", "features.appearance.grid=2"]
    result = import_features(Workspace.open(tmp_path / "w", settings), "appearance", tmp_path)
    assert [*result.refused.values()] == ["has shape (1, 9, 8), not (frames, 4, width)"]
    store = package.open_features(tmp_path / "w", result.store)
    assert (store.shape("picture"), store.shape("video")) == ((1, 4, 8), (3, 4, 8))
