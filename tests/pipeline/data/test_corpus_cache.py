"""A large corpus is kept between commands, and is always what its files give."""

import os
import pickle
import shutil

import pytest

from tests.support.workspaces import pipeline_in, word_workspace, write_rows
from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus import cache, load
from vidmt.pipeline.translation.train.plan import make_plan

ROWS = [{"clip": f"c{n // 2}", "source": f"Bin {n}.", "target": "箱子。"} for n in range(20)]


@pytest.fixture(autouse=True)
def reads(monkeypatch):
    """Corpora of any size and age are kept. The list grows whenever the files are read."""
    monkeypatch.setattr(cache, "MIN_SENTENCES", 0)
    monkeypatch.setattr(cache, "MIN_AGE_SECONDS", -1)
    seen, read = [], load._read_corpus
    monkeypatch.setattr(load, "_read_corpus", lambda *given: seen.append(1) or read(*given))
    return seen


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "vidmt.toml").write_text('[corpus]\ntrain = "train.jsonl"\n')
    write_rows(folder / "train.jsonl", ROWS)
    return folder


def corpus(folder, *overrides):
    return pipeline_in(folder, *overrides).corpus


def kept(folder):
    return [*folder.glob(".*corpus/*.cache")]


def test_it_comes_back_whole_and_only_the_training_sentences_need_the_file(folder, reads):
    timed = {"clip": "t", "source": "\ud800", "path": "film.mp4", "start": 1, "end": 2.5}
    write_rows(folder / "test.jsonl", [timed, {"clip": "c1", "source": "Again."}])
    first, again = (corpus(folder, "corpus.test=test.jsonl") for _ in range(2))
    assert again == first
    assert again.overlap["test"] == ["c1"]
    assert again.clips["t"].end == 2.5
    assert again.splits["test"].sentences == first.sentences["test"]
    assert len(reads) == 1
    assert again.sentences == first.sentences
    assert len(reads) == 2


def test_a_plan_names_the_same_run_and_can_be_sent_to_a_worker(tmp_path, reads):
    first, again = (make_plan(pipeline_in(each).inputs) for each in [word_workspace(tmp_path)] * 2)
    assert (again.spec, len(reads)) == (first.spec, 1)
    assert pickle.loads(pickle.dumps(again)).train == first.train


def test_an_edit_is_noticed_though_the_size_and_the_date_stay(folder):
    file = folder / "train.jsonl"
    before, status = corpus(folder), file.stat()
    file.write_text(file.read_text().replace("Bin", "Box"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = corpus(folder)
    assert after.splits["train"].digest != before.splits["train"].digest
    assert after.sentences["dev"][0].source.startswith("Box")
    assert len(kept(folder)) == 1


def test_a_file_that_was_only_just_written_is_not_kept(folder, monkeypatch):
    monkeypatch.setattr(cache, "MIN_AGE_SECONDS", 3600)
    corpus(folder)
    assert kept(folder) == []


def test_an_edit_during_a_command_is_not_trained_on_under_the_old_name(folder):
    corpus(folder)
    loaded = corpus(folder)
    write_rows(folder / "train.jsonl", [row | {"source": "Other."} for row in ROWS])
    with pytest.raises(VidmtError, match="has changed since this command began"):
        loaded.splits["train"].read()


def test_other_settings_give_their_own_corpus_and_few_are_kept(folder):
    write_rows(folder / "train.jsonl", [row | {f"v{n}": str(n) for n in range(6)} for row in ROWS])
    for n in range(6):
        assert corpus(folder, f"corpus.columns.source=v{n}").sentences["dev"][0].source == str(n)
    assert len(kept(folder)) == cache.MAX_FILES


def test_a_video_that_arrives_beside_the_corpus_is_noticed(folder):
    (folder / "data").mkdir()
    write_rows(folder / "data/t.jsonl", [ROWS[0] | {"path": "a.mp4"}])
    assert corpus(folder, "corpus.train=data/t.jsonl").clips["c0"].location == "a.mp4"
    (folder / "data/a.mp4").touch()
    assert corpus(folder, "corpus.train=data/t.jsonl").clips["c0"].location == "data/a.mp4"


def test_the_warning_of_unread_columns_is_given_again(folder, reads, monkeypatch):
    write_rows(folder / "train.jsonl", [row | {"notes": ""} for row in ROWS])
    said = []
    monkeypatch.setattr(load, "_warn_once", said.append)
    assert corpus(folder) == corpus(folder)
    assert (["notes" in each for each in said], len(reads)) == ([True, True], 1)


def test_a_corpus_with_secrets_is_not_kept(folder):
    url = "http://127.0.0.1:9/a.mp4?X-Amz-Signature=c4n4ry"
    write_rows(folder / "train.jsonl", [ROWS[0] | {"url": url}])
    assert [corpus(folder).private_urls for _ in range(2)] == [{"c0": url}] * 2
    assert kept(folder) == []


def test_it_is_as_private_as_the_corpus(folder):
    (folder / "train.jsonl").chmod(0o600)
    corpus(folder)
    assert [file.stat().st_mode & 0o777 for file in kept(folder)] == [0o600]


def test_a_damaged_cache_is_made_again(folder, reads):
    first, (file,) = corpus(folder), kept(folder)
    file.write_bytes(file.read_bytes().replace(b'"c1"', b'"x1"'))
    assert corpus(folder) == corpus(folder) == first
    assert len(reads) == 2


def test_a_cache_that_cannot_be_written_is_no_error(folder):
    (folder / ".corpus").symlink_to(folder / "disk/that/is/away")
    assert len(corpus(folder).clips) == 10


def test_a_users_folder_of_that_name_is_left_alone(folder):
    (folder / ".corpus").mkdir()
    shutil.copy(folder / "train.jsonl", mine := folder / ".corpus/0123456789.cache")
    corpus(folder)
    assert [*mine.parent.iterdir()] == [mine]
    assert len([*folder.glob(".vidmt-corpus/*.cache")]) == 1


def test_further_sets_come_back_with_their_references_and_contrasts(folder, reads):
    write_rows(folder / "x.jsonl", [ROWS[0] | {"target": ["一", "壹"], "contrast": "二"}])
    first, again = (corpus(folder, "corpus.sets.x=x.jsonl") for _ in range(2))
    assert again.splits["x"].sentences == first.splits["x"].sentences
    assert len(reads) == 1
    assert "y" in corpus(folder, "corpus.sets.y=x.jsonl").splits


def test_the_same_files_in_other_roles_are_another_corpus(folder):
    for name in "abcd":
        (folder / name).write_text(name)
    for roles, contrast in [("target=['c', 'd']", None), ("target='c', contrast='d'", "d")]:
        loaded = corpus(folder, f"corpus.test={{clips='a', source='b', {roles}}}")
        assert loaded.splits["test"].sentences[0].contrast == contrast


def test_a_picture_that_arrives_under_a_clips_name_is_noticed(folder, reads):
    write_rows(folder / "train.jsonl", [ROWS[0] | {"clip": "a.jpg"}])
    assert [corpus(folder).clips["a.jpg"].location for _ in range(2)] == [None, None]
    assert len(reads) == 1
    (folder / "a.jpg").touch()
    assert corpus(folder).clips["a.jpg"].location == "a.jpg"


def test_a_folder_of_films_is_read_again_when_a_file_in_it_changes(folder, reads):
    def write(name, text):
        for language in ("en", "zh"):
            cue = f"1\n00:00:01,000 --> 00:00:03,000\n{text}\n"
            (folder / f"films/{name}.{language}.srt").write_text(cue)

    def films():
        loaded = corpus(folder, "corpus.test=films")
        return [(s.source, loaded.clips[s.clip].location) for s in loaded.splits["test"].sentences]

    (folder / "films/season").mkdir(parents=True)
    write("a", "One")
    assert (films(), films(), len(reads)) == (*[[("One", "films/a.mkv")]] * 2, 1)
    write("a", "Two")
    assert films() == [("Two", "films/a.mkv")]
    (folder / "films/a.mp4").touch()
    assert films() == [("Two", "films/a.mp4")]
    write("season/b", "Three")
    assert len(films()) == 2
