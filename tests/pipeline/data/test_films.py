"""Which files of a folder are a film and its subtitles."""

import pytest

from tests.support.films import write_subtitles
from vidmt.config import CorpusSettings
from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.films import read_films


def read(folder, names, target="ja"):
    for name in names:
        if name.lower().endswith((".srt", ".vtt", ".ass")):
            write_subtitles(folder / name, [(1, 2.5, name)])
        else:
            (folder / name).touch()
    notes = []
    return [*read_films(folder, CorpusSettings(target=target), notes.append)], notes


def test_films_are_found_however_their_files_are_named(tmp_path):
    names = ["Dr. No 1.2.EN.SRT", "Dr. No 1.2.jpn.ass", "Dr. No 1.2.MP4", "Dr. No 1.2.jpg"]
    names += ["._Dr. No 1.2.mkv", "s1/e1.en-GB.vtt", "s1/e1.ja.srt", "s1/e1.de.srt"]
    names += ["s1/e1.en.forced.srt"]
    rows, notes = read(tmp_path, names)
    assert [row[1:7] for row in rows] == [
        ("Dr. No 1.2_00001000_00002500", [names[0]], [names[1]], f"{tmp_path}/{names[2]}", 1, 2.5),
        ("s1_e1_00001000_00002500", [names[5]], [names[6]], f"{tmp_path}/s1/e1.mkv", 1, 2.5),
    ]
    assert not notes


def test_a_film_that_lacks_a_language_is_named(tmp_path):
    rows, (note,) = read(tmp_path, ["a.en.srt", "a.ja.srt", "b.en.srt", "c.mkv"])
    assert len(rows) == 1
    assert note.endswith("for want of subtitles in 'en' or 'ja': b, c.")


def test_without_the_target_language_each_cue_is_a_sentence_to_translate(tmp_path):
    (row,), (note,) = read(tmp_path, ["a.en.srt", "a.mkv"])
    assert (row.sources, row.targets) == (["a.en.srt"], [""])
    assert "No film has subtitles in 'ja'" in note


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a.mkv", "a.srt", "a.de.srt"], r"expected NAME.mkv beside .* found a.de.srt, a.srt"),
        (["a.en.srt", "a.en.ass"], "a.en.ass and a.en.srt could both be the subtitles in 'en'"),
        (["a.en.srt", "a.mkv", "a.mp4"], "a.mkv and a.mp4 could both be the film"),
    ],
)
def test_an_unclear_folder_is_refused(tmp_path, names, cause):
    with pytest.raises(VidmtError, match=cause):
        read(tmp_path, names)
