import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.manual import code_blocks
from tests.support.paths import DOCS
from vidmt.errors import DamagedData, VidmtError
from vidmt.records import Features, Recipe
from vidmt.storage import shards
from vidmt.storage.ledger import Expected
from vidmt.storage.store import FeatureStore
from vidmt.storage.store_writer import PartWriter

RECIPE = Recipe("motion", "imported")


def features(rows, seed=0, width=6):
    values = np.random.default_rng(seed).normal(size=(rows, width)).astype(np.float16)
    return Features(values, np.arange(rows) + 0.5)


def write(store, clips, publish=True):
    writer = PartWriter(store, RECIPE)
    for clip, each in clips.items():
        writer.append(each)
        writer.end_clip(clip, None)
    if publish:
        writer.seal().publish(store)
    return writer


@pytest.fixture(autouse=True, scope="module")
def tiny_shards():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "CHUNK_BYTES", 40)
        patch.setattr(shards, "SHARD_BYTES", 150)
        yield


@given(lengths=st.lists(st.integers(1, 30), min_size=1, max_size=5), width=st.integers(1, 40))
def test_clips_of_any_length_read_back(tmp_path_factory, lengths, width):
    folder = tmp_path_factory.mktemp("store")
    clips = {f"c{n}": features(rows, n, width) for n, rows in enumerate(lengths)}
    write(folder, clips)
    store = FeatureStore(folder)
    batch, found = store.read_batch([*clips])
    assert found == lengths
    for row, (clip, written) in zip(batch, clips.items(), strict=True):
        np.testing.assert_equal(store[clip].arrays(), written.arrays())
        np.testing.assert_equal(row[: len(written.values)], written.values)
        assert not row[len(written.values) :].any()


def test_a_batch_is_read_into_a_larger_array(tmp_path):
    write(tmp_path, {"a": features(3), "b": features(9, 1)})
    store, out = FeatureStore(tmp_path), np.full((3, 7, 6), 9, np.float16)
    batch, lengths = store.read_batch(["a", "b"], max_rows=5, out=out)
    assert (batch.shape, lengths, batch.base is out) == ((2, 7, 6), [3, 5], True)
    np.testing.assert_equal(out[:2, :5], store.read_batch(["a", "b"], max_rows=5)[0])
    assert not out[:2, 5:].any()
    assert (out[2] == 9).all()
    for unfit in (out[:1], out[:, :4], out[:, :, :5], out.astype(np.float32)):
        with pytest.raises(ValueError, match="room for"):
            store.read_batch(["a", "b"], max_rows=5, out=unfit)


def test_the_documented_zarr_reader_gets_the_newest_entry(tmp_path):
    write(tmp_path, {"other": features(7), "clip": features(3, 1)})
    write(tmp_path, {"more": features(2), "clip": features(20, 2)})
    (code,) = code_blocks(DOCS / "store.md", "python")
    names = {}
    exec(code, names)
    assert len(code.strip().splitlines()) <= 10
    np.testing.assert_equal(names["read"](tmp_path, "clip"), features(20, 2).values)
    np.testing.assert_equal(FeatureStore(tmp_path)["clip"].values, features(20, 2).values)
    (max(tmp_path.glob("part-*")) / "values/c.0.0").unlink()
    with pytest.raises(AssertionError, match="lost"):
        names["read"](tmp_path, "clip")


def test_a_store_only_grows_and_shows_only_whole_parts(tmp_path):
    write(tmp_path, {"a": features(3)})
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    snapshot = FeatureStore(tmp_path)
    first, second = (write(tmp_path, {clip: features(40)}, publish=False) for clip in "bc")
    assert [*FeatureStore(tmp_path)] == ["a"]
    second.seal().publish(tmp_path)
    first.seal().publish(tmp_path)
    assert sorted(FeatureStore(tmp_path)) == ["a", "b", "c"]
    assert [*snapshot] == ["a"]
    assert all(file.read_bytes() == content for file, content in before.items())


def test_missing_lost_and_all_zero_are_three_things(tmp_path):
    write(tmp_path, {"zero": Features(np.zeros((9, 6), np.float16))})
    write(tmp_path, {"lost": features(3)})
    shutil.rmtree(max(tmp_path.glob("part-*")))
    store = FeatureStore(tmp_path, Expected({"zero": None, "lost": None}, set(), set()))
    assert store["zero"].values.shape == (9, 6)
    assert store.get("missing") is None
    with pytest.raises(DamagedData, match="lost"):
        store["lost"]


def test_any_deleted_or_altered_byte_raises(tmp_path):
    write(tmp_path, {"a": features(20)})
    files = [*tmp_path.glob("part-*/*/c.*")]
    assert len(files) > 2
    for file in files:
        sound = file.read_bytes()
        flips = [sound[:n] + bytes([sound[n] ^ 1]) + sound[n + 1 :] for n in range(len(sound))]
        for content in (None, b"", sound[:-1], bytes(len(sound)), *flips):
            file.unlink() if content is None else file.write_bytes(content)
            with pytest.raises(DamagedData, match=file.name):
                FeatureStore(tmp_path)["a"]
        file.write_bytes(sound)


def test_a_sound_shard_in_the_wrong_place_raises(tmp_path):
    write(tmp_path, {"a": features(24)})
    shutil.copy(*sorted(tmp_path.glob("part-*/values/c.*")))
    with pytest.raises(DamagedData, match="other values"):
        FeatureStore(tmp_path)["a"]


def test_an_altered_index_does_not_bring_back_older_rows(tmp_path):
    write(tmp_path, {"a": features(4)})
    write(tmp_path, {"a": features(4, 1)})
    index = max(tmp_path.glob("part-*/zarr.json"))
    index.write_text(index.read_text().replace("[0, 4,", "[1, 4,"))
    with pytest.raises(DamagedData):
        FeatureStore(tmp_path, Expected({"a": "newer"}, set(), set()))["a"]


def test_a_newer_format_is_refused(tmp_path):
    write(tmp_path, {"a": features(1)})
    metadata = tmp_path / "zarr.json"
    metadata.write_text(metadata.read_text().replace('"vidmt_format": 1', '"vidmt_format": 99'))
    with pytest.raises(VidmtError, match="upgrade vidmt"):
        FeatureStore(tmp_path)
