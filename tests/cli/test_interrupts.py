"""SIGTERM keeps what Ctrl-C keeps, and both say what that is."""

import re
import signal

import numpy as np
import pytest

from tests.support.forks import command, command_json, in_fork, run_main
from vidmt import open_features
from vidmt.storage import shards

CLIPS = 30


def import_with_small_shards(folder, number, change):
    shards.SHARD_BYTES = shards.CHUNK_BYTES = 64  # four clips to a shard
    run_main(["import", "motion", f"{folder}/in", "-C", f"{folder}/work"], (number, change), False)


@pytest.mark.parametrize("change", [15, 17, 18])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_an_interrupt_in_the_middle_of_a_write_keeps_the_open_part(tmp_path, number, change):
    (tmp_path / "in").mkdir()
    for clip in range(CLIPS):
        np.save(tmp_path / f"in/{clip}", np.full((2, 4), clip))
    ended = in_fork(import_with_small_shards, tmp_path, number, change)
    store = open_features(tmp_path / "work", "motion")
    assert 0 < len(store) < CLIPS
    assert all((each.values == int(clip)).all() for clip, each in store.items())
    assert ended.status == 128 + number
    assert re.search(rf"Saved the motion features of {len(store)} clips.\nStopped", ended.stderr)
    again = command_json("import", "motion", tmp_path / "in", "-C", tmp_path / "work")
    assert again["unchanged"] == len(store)
    command("verify", "-C", tmp_path / "work")


def signal_inside_a_deferred_block():
    from vidmt.interrupts import deferred

    with deferred():
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
        print("the block ended", flush=True)
    print("the signal was lost")


def test_a_deferred_signal_arrives_after_the_block():
    assert in_fork(signal_inside_a_deferred_block) == (-signal.SIGTERM, "the block ended\n", "")
