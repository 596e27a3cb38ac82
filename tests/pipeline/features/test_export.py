import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vidmt as package
from tests.support.forks import command_json
from tests.support.workspaces import write_rows
from vidmt.errors import VidmtError
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.features.exporting import export_features
from vidmt.pipeline.features.importing import file_stem, import_features
from vidmt.pipeline.features.publisher import Publisher
from vidmt.pipeline.workspace import Workspace

SETTINGS = '[corpus]\ntrain = "all.jsonl"\ndev = "all.jsonl"\nallow_overlap = true\n'
SETTINGS += '[features.motion]\nmodel = "imported"\n'


def filled(folder, lengths, order=None, seed=0):
    """A workspace whose clips have so many rows; those of length 0 have no features."""
    (folder / "in").mkdir(parents=True, exist_ok=True)
    (folder / "vidmt.toml").write_text(SETTINGS)
    rows = [
        {"clip": c, "source": f"Bin {n}.", "target": "箱"} for n, c in enumerate(order or lengths)
    ]
    write_rows(folder / "all.jsonl", rows)
    random = np.random.default_rng(seed)
    values = {c: random.normal(size=(n, 6)).astype(np.float16) for c, n in lengths.items() if n}
    for clip, array in values.items():
        np.save(folder / "in" / f"{file_stem(clip)}.npy", array)
    inputs = Inputs(Workspace.open(folder))
    import_features(inputs.workspace, "motion", folder / "in")
    return inputs, values


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_folder_of_clips_goes_out_and_comes_back(tmp_path):
    _, values = filled(tmp_path / "w", {"-a": 2, "b.jpg": 1, "../up/c": 3, "none": 0})
    result = command_json("export", "motion", tmp_path / "out", "-C", tmp_path / "w")
    assert result["clips"] == 3
    assert contents(tmp_path / "out") == contents(tmp_path / "w/in")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["out", "w"]
    by_name = package.open_features(tmp_path / "w", result["store"])
    assert {clip: each.values.tolist() for clip, each in by_name.items()} == {
        clip: array.tolist() for clip, array in values.items()
    }


def test_a_split_has_a_row_for_each_sentence(tmp_path):
    inputs, values = filled(tmp_path, {"a": 2, "b": 2, "c": 2}, order="cabb")
    export_features(inputs, "motion", tmp_path / "out", "dev")
    np.testing.assert_equal(np.load(tmp_path / "out/dev.npy"), [values[clip] for clip in "cabb"])


@settings(max_examples=12)
@given(st.lists(st.integers(0, 3), min_size=2, max_size=4).filter(any))
def test_padding_comes_only_with_its_lengths(tmp_path_factory, lengths):
    folder = tmp_path_factory.mktemp("split")
    inputs, values = filled(folder, dict(zip("dcba", lengths, strict=False)))
    if len(set(lengths)) > 1:
        with pytest.raises(VidmtError, match="no features for" if 0 in lengths else "rows"):
            export_features(inputs, "motion", folder / "dev.npy", "dev")
        assert not (folder / "dev.npy").exists()
    result = export_features(inputs, "motion", folder / "dev.npz", "dev")
    assert result.missing == lengths.count(0)
    with np.load(folder / "dev.npz") as found:
        assert found["lengths"].tolist() == lengths
        for clip, length, row in zip(found["clips"], lengths, found["values"], strict=True):
            assert row[:length].tolist() == (values[clip].tolist() if length else [])
            assert not row[length:].any()


def test_only_its_own_files_are_replaced_or_removed(tmp_path):
    out, lengths = tmp_path / "out", {"a": 1, "b": 1, "c": 1, "d": 1}
    inputs, _ = filled(tmp_path, lengths)
    export_features(inputs, "motion", out)
    export_features(inputs, "motion", out, "dev")
    inputs, values = filled(tmp_path, lengths, seed=1)
    export_features(inputs, "motion", out, "dev")
    np.testing.assert_equal(np.load(out / "dev.npy")[0], values["a"])
    with inputs.workspace.ledger() as ledger:
        Publisher(inputs.workspace, ledger).withdraw(inputs.workspace.recipe("motion"), "cd")
    for name in ("b.npy", "d.npy", "dev.npz"):
        (out / name).write_text("mine")
    before = contents(out)
    with pytest.raises(VidmtError, match=r"b\.npy would be overwritten"):
        export_features(inputs, "motion", out)
    with pytest.raises(VidmtError, match=r"dev\.npz would be overwritten"):
        export_features(inputs, "motion", out / "dev.npz", "dev")
    assert contents(out) == before

    (out / "b.npy").unlink()
    export_features(inputs, "motion", out)
    assert sorted(contents(out)) == ["a.npy", "b.npy", "d.npy", "dev.npy", "dev.npz"]
    np.testing.assert_equal(np.load(out / "a.npy"), values["a"])
    assert (out / "d.npy").read_text() == "mine"


def test_npz_files_keep_boxes_and_labels(tmp_path):
    arrays = {"values": np.ones((2, 3, 4)), "times": [0.5, 1.5], "labels": [[1, 2, -1]] * 2}
    np.savez(tmp_path / "a.npz", **arrays)
    workspace = Workspace.open(tmp_path / "w")
    import_features(workspace, "objects", tmp_path / "a.npz")
    export_features(Inputs(workspace), "objects", tmp_path / "out", npz=True)
    with np.load(tmp_path / "out/a.npz") as found:
        np.testing.assert_equal(dict(found), arrays)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("moton", "did you mean 'motion'"),
        ("motion-0123456789", "only motion-"),
        ("motion-/..", "no store"),
    ],
)
def test_an_unknown_store_is_named(tmp_path, name, message):
    filled(tmp_path, {"a": 1, "b": 1})
    with pytest.raises(VidmtError, match=message):
        package.open_features(tmp_path, name)
