"""The ledger on a disk that machines share, and workspaces that can only be read."""

import json
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from tests.support.forks import FORKS, command, command_json, in_fork, obey_file_modes
from tests.support.paths import TESTS
from vidmt import open_features
from vidmt.pipeline.workspace import Workspace
from vidmt.storage.ledger import Download, Extraction, Ledger, State

RELEASED = TESTS / "formats/0.2.0"


def keeps_a_rollback_journal(folder):
    return (folder / "ledger.sqlite").read_bytes()[18:20] == b"\1\1"


def die_with_a_row_in_the_log(file):
    database = sqlite3.connect(file)
    database.execute("INSERT INTO clips (id, split) VALUES ('late', 'dev')")
    database.commit()
    os._exit(0)


def die_in_a_transaction(file):
    database = sqlite3.connect(file)
    database.execute("PRAGMA cache_size = 1")  # so that pages reach the file before the commit
    rows = [(f"clip{number}",) for number in range(20_000)]
    database.executemany("INSERT INTO clips (id, split) VALUES (?, 'dev')", rows)
    os._exit(0)


@pytest.fixture
def released(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "work")
    in_fork(die_with_a_row_in_the_log, folder / "ledger.sqlite")
    assert (folder / "ledger.sqlite-wal").stat().st_size
    yield folder
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)


def test_a_new_ledger_needs_no_shared_memory(tmp_path):
    with Workspace.open(tmp_path).ledger() as ledger:
        ledger.record_downloads([Download("a", State.DONE)])
        assert [file.name for file in tmp_path.iterdir()] == ["ledger.sqlite"]
    assert keeps_a_rollback_journal(tmp_path)


def test_a_write_ahead_ledger_is_migrated_with_its_log(released):
    assert command_json("status", "-C", released)["splits"]["dev"]["clips"] == 2
    assert keeps_a_rollback_journal(released)
    assert not [*released.glob("ledger.sqlite-*")]


def print_clips(folder):
    obey_file_modes()
    assert not os.access(folder, os.W_OK)
    print(json.dumps(sorted(dict(open_features(folder, "objects")))))


@pytest.mark.parametrize("state", ["released", "released, with a log", "migrated", "killed"])
def test_a_read_only_workspace_can_be_read(released, state):
    if state == "released":
        for file in released.glob("ledger.sqlite-*"):
            file.unlink()
    if state in ("migrated", "killed"):
        command("status", "-C", released)
    if state == "killed":
        in_fork(die_in_a_transaction, released / "ledger.sqlite")
    subprocess.run(["chmod", "-R", "a-w", released], check=True)
    here, bound = ("-C", released), {"bound_by_modes": True}
    splits = command_json("status", *here, **bound)["splits"]
    assert splits["dev"]["clips"] == (1 if state == "released" else 2)
    assert command_json("verify", *here, **bound)["checked"] == 9
    assert in_fork(print_clips, released).stdout == '["a", "b", "c"]\n'
    if state == "released":
        assert command("translate", "A red bin.", "--clip", "a", *here, **bound).stdout
        assert command_json("gc", *here, **bound)["unused_stores"] == {}
        assert "read-only" in command("gc", "--yes", *here, **bound, status=1).stderr


def write_without_pause(file, store, stop):
    with Ledger(file) as ledger:
        for number in range(10**9):
            ledger.record_extractions([Extraction(store, str(number), State.DONE)])
            if stop.is_set():
                return


def test_readers_and_writers_all_get_their_turns(tmp_path):
    file, stop = tmp_path / "ledger.sqlite", FORKS.Event()
    writers = [FORKS.Process(target=write_without_pause, args=(file, s, stop)) for s in "xy"]
    for writer in writers:
        writer.start()
    seen = {"x": set(), "y": set()}
    try:
        while min(map(len, seen.values())) < 4 and all(each.is_alive() for each in writers):
            with Workspace.open(tmp_path).ledger() as ledger:
                for store, counts in seen.items():
                    counts.add(len(ledger.extractions(store, State.DONE)))
    finally:
        stop.set()
        for writer in writers:
            writer.join()
    assert [writer.exitcode for writer in writers] == [0, 0]


def test_downloads_that_share_a_commit_are_all_kept_and_old_rows_are_wiped(tmp_path):
    with Ledger(file := tmp_path / "ledger.sqlite") as ledger:
        ledger.record_downloads([Download("0", State.MISSING, message="c4n4ry " * 2000)])
        for number in range(500):
            ledger.record_downloads([Download(str(number), State.DONE)])
    with Ledger(file) as ledger:
        assert [each.state for each in ledger.downloads().values()] == ["done"] * 500
        assert ledger.downloads()["0"].attempts == 2
    assert b"c4n4ry" not in file.read_bytes()


def test_a_mount_that_keeps_locks_local_is_found():
    from vidmt.storage.locks import local_lock_option

    mounts = (
        "nas:/home /home nfs4 rw,local_lock=none 0 0\n"
        "mds:/lab /home/our\\040lab lustre rw,localflock 0 0\n"
    )
    assert local_lock_option(Path("/home/our lab/vatex"), mounts) == "localflock"
    assert local_lock_option(Path("/home/our"), mounts) is None
