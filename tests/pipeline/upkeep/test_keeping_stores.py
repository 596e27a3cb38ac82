"""Neither `gc` nor a repair loses a clip, whoever is reading and whatever is away."""

import pickle
import shutil
import sqlite3
from contextlib import closing, contextmanager

import numpy as np
import pytest

from tests.support.forks import command, command_json
from vidmt import open_features
from vidmt.pipeline.features.importing import import_features
from vidmt.pipeline.features.publisher import Publisher
from vidmt.pipeline.upkeep.gc import collect_garbage
from vidmt.pipeline.upkeep.verify import verify
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Features
from vidmt.storage.store import FeatureStore
from vidmt.storage.store_writer import PartWriter


def put(folder, model="imported", **clips):
    """Import clips that each hold one number, as one part. Give the store's folder."""
    shutil.rmtree(inputs := folder / "arrays", ignore_errors=True)
    inputs.mkdir()
    for clip, value in clips.items():
        np.save(inputs / clip, np.full((2, 4), value))
    workspace = Workspace.open(folder, [f"features.motion.model={model}"])
    return workspace.stores / import_features(workspace, "motion", inputs).store


def held(store):
    return {clip: each.values[0, 0] for clip, each in store.items()}


def stored(folder):
    return held(open_features(folder, "motion"))


def parts(store):
    return sorted(store.glob("part-*"))


@contextmanager
def away(path, folder):
    path.rename(folder / "away")
    yield
    (folder / "away").rename(path)


@pytest.fixture
def store(tmp_path):
    (tmp_path / "vidmt.toml").write_text('[features.motion]\nmodel = "imported"')
    put(tmp_path, a=1, b=1)
    return put(tmp_path, b=2, c=2)


WHOLE = {"a": 1, "b": 2, "c": 2}
PIECES = {
    "all stores": lambda store: store.parent,
    "the store": lambda store: store,
    "a part": lambda store: parts(store)[1],
    "an index": lambda store: parts(store)[1] / "zarr.json",
    "a shard": lambda store: parts(store)[1] / "values/c.0.0",
}


@pytest.mark.parametrize("piece", PIECES)
def test_data_that_was_away_during_a_repair_counts_again(tmp_path, store, piece):
    workspace = Workspace.open(tmp_path)
    with away(PIECES[piece](store), tmp_path):
        verify(workspace, repair=True)
        meanwhile = held(workspace.store(store.name))
        collect_garbage(workspace, remove=True)
        told = command("verify", "-C", tmp_path, status=None)
    assert stored(tmp_path) == WHOLE
    assert "b" not in meanwhile  # in particular, not its older rows
    assert (told.status, "queued" in told.stdout) == (1, True)
    assert command_json("verify", "--repair", "-C", tmp_path)["problems"] == []
    assert command_json("status", "-C", tmp_path)["features"]["motion"]["clips"] == {"other": 3}


def test_a_part_whose_index_is_away_or_damaged_keeps_its_arrays(tmp_path, store):
    index = parts(store)[1] / "zarr.json"
    with away(index, tmp_path):
        put(tmp_path, d=3)
        index.write_text("{")
        verify(Workspace.open(tmp_path), repair=True)
    assert stored(tmp_path) == WHOLE | {"d": 3}


@pytest.mark.parametrize("counted", [True, False], ids=["new ledger", "released ledger"])
def test_a_part_written_while_others_are_away_supersedes_them(tmp_path, store, counted):
    if not counted:
        with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger:
            ledger.execute("DROP TABLE IF EXISTS part_numbers")
    store.rename(tmp_path / "away")
    put(tmp_path, b=3)
    shutil.copytree(tmp_path / "away", store, dirs_exist_ok=True)
    assert held(FeatureStore(store)) == stored(tmp_path) == WHOLE | {"b": 3}


def test_parts_that_are_written_at_once_are_numbered_as_they_are_published(tmp_path, store):
    workspace = Workspace.open(tmp_path)
    writers = [PartWriter(store, workspace.recipe("motion")) for _ in range(3)]
    for value, writer in enumerate(writers, start=5):
        writer.append(Features(np.full((2, 4), value, np.float16)))
        writer.end_clip("a", str(value))
    with workspace.ledger() as ledger:
        for writer in reversed(writers):
            Publisher(workspace, ledger).publish(writer.seal())
    assert [int(part.name.split("-")[1]) for part in parts(store)] == [1, 2, 3, 4, 5]
    assert held(FeatureStore(store))["a"] == 5


def test_label_names_outlast_compaction(tmp_path, store):
    workspace = Workspace.open(tmp_path)
    writer = PartWriter(store, workspace.recipe("motion"))
    writer.append(Features(np.ones((2, 4), np.float16)))
    writer.end_clip("z", "z")
    with workspace.ledger() as ledger:
        Publisher(workspace, ledger).publish(writer.seal(["cat", "dog"]))
    command("gc", "--yes", "-C", tmp_path)
    assert len(parts(store)) == 1
    assert open_features(tmp_path, store.name).label_names == ["cat", "dog"]


@pytest.mark.parametrize("ending", ["00000000", "ffffffff"])
def test_the_ledger_decides_between_released_parts_of_one_number(tmp_path, store, ending):
    parts(store)[1].rename(store / f"part-00000001-{ending}")
    assert stored(tmp_path) == WHOLE


def test_gc_removes_only_the_stores_that_are_named(tmp_path, store):
    others = [put(tmp_path, f"imported:{name}", a=1) for name in "xy"]
    command("gc", "--yes", "-C", tmp_path, elsewhere := "--set=features.motion.model=imported:x")
    assert all(each.exists() for each in (store, *others))
    refusal = command("gc", "--yes", "-C", tmp_path, elsewhere, store.name, status=1).stderr
    assert "used by the settings" in refusal
    assert "unknown store" in command("gc", "--yes", "-C", tmp_path, "../..", status=1).stderr
    command("gc", "-C", tmp_path, others[0].name)
    assert others[0].exists()
    (note := parts(others[0])[0] / "values/notes.txt").write_text("mine")
    command("gc", "--yes", "-C", tmp_path, others[0].name)
    assert [file for file in others[0].rglob("*") if file.is_file()] == [note]
    assert (stored(tmp_path), len(parts(store))) == (WHOLE, 1)
    command("gc", "--yes", "--force", "-C", tmp_path, store.name)
    assert (store.exists(), others[1].exists()) == (False, True)
    assert command_json("verify", "-C", tmp_path)["problems"] == []


def test_gc_leaves_a_store_alone_while_it_is_read(tmp_path, store):
    reader = pickle.loads(pickle.dumps(open_features(tmp_path, "motion")))  # as a loader's worker
    put(tmp_path, a=4, b=4)
    result = command_json("gc", "--yes", "-C", tmp_path)
    assert held(reader) == WHOLE
    assert "reading" in result["skipped"][store.name]
    refusal = command("gc", "--yes", "--force", store.name, "-C", tmp_path, status=1).stderr
    assert "reading" in refusal
    del reader
    command("gc", "--yes", "-C", tmp_path)
    assert (stored(tmp_path), len(parts(store))) == ({"a": 4, "b": 4, "c": 2}, 1)


def test_a_reader_that_no_lock_reaches_follows_its_clips(tmp_path, store):
    reader = FeatureStore(store)
    collect_garbage(Workspace.open(tmp_path), remove=True)
    assert len(parts(store)) == 1
    assert reader.read_batch(["c", "a"])[0][:, 0, 0].tolist() == [2, 1]
    assert held(reader) == WHOLE


def test_a_store_is_loaded_once_until_it_changes(tmp_path, store):
    workspace = Workspace.open(tmp_path)
    first = workspace.store(store.name)
    assert workspace.with_settings({"device": "cpu"}).store(store.name).parts is first.parts
    put(tmp_path, d=3)
    assert held(workspace.store(store.name)) == WHOLE | {"d": 3}
    assert held(first) == WHOLE
