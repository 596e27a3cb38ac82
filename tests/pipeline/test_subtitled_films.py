"""From a drawn film with subtitles to a corpus, and from a trained run to subtitles."""

import io
import json
import random
import shutil

import pytest

import vidmt as package
from tests.support.films import seconds_shown, subtitle_text, write_subtitles
from tests.support.notices import record_notices
from tests.support.videos import FPS, clock_video
from tests.support.workspaces import pipeline_in, vidmt
from vidmt.cli.translating import translate
from vidmt.pipeline.translation.translate import trained as module

SETTINGS = """
[corpus]
target = "ja"
train = "films"
[features.appearance]
model = "tests.support.films:Bars"
[translator]
streams = ["appearance"]
size = "small"
layers = 1
width = 64
[training]
steps = 120
batch_size = 16
"""
# One bar of the clock changes with each scene, and says which kind of bin is meant.
SCENE_SECONDS, SCENES, OFFSET = 6.4, 40, 7.3
BINS = ["赤いはこです。", "赤いごみばこです。"]


def utterances():
    chance = random.Random(0)
    for scene in range(SCENES):
        start = round(scene * SCENE_SECONDS + chance.uniform(0.2, 2), 2)
        yield start, round(start + chance.uniform(2, 4), 2), BINS[scene % 2]


UTTERANCES = [*utterances()]
ONLY_ENGLISH = 7


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The Japanese track is late and in another format. Each splits what the other does not."""
    folder = tmp_path_factory.mktemp("subtitled")
    (folder / "vidmt.toml").write_text(SETTINGS)
    clock_video(folder / "films/film.mkv", SCENES * SCENE_SECONDS)
    english, japanese = [], [(0.5, 2, "字幕")]
    for number, (start, end, text) in enumerate(UTTERANCES):
        middle = round((start + end) / 2, 2)
        english += [
            [(start, end, "<i>It is a\nred bin.</i>")],
            [(start, middle, "{\\an8}It is"), (middle, end, '<font color="red">a red</font> bin.')],
            [(start, end, "It is a red bin.")],
        ][number % 3]
        whole = [(start, end, f"{{\\i1}}{text[:2]}\n{text[2:]}")]
        parts = [(start, middle, text[:2]), (middle, end, f"{{\\b1}}{text[2:]}")]
        if number != ONLY_ENGLISH:
            japanese += [
                (a + OFFSET, b + OFFSET, t) for a, b, t in (whole if number % 3 else parts)
            ]
    write_subtitles(folder / "films/film.en.srt", english)
    write_subtitles(folder / "films/film.ja.ass", japanese)
    steps = pipeline_in(folder)
    steps.fetch(), steps.extract(), steps.train()
    return folder


def frames_of(start, end):
    """The frame on screen in the middle of each second."""
    moments = [start + 0.5 + second for second in range(99) if start + 0.5 + second < end - 1e-6]
    return [int(moment * FPS + 1e-6) / FPS for moment in moments]


def test_each_pair_and_its_frames_are_right(folder):
    corpus, store = pipeline_in(folder).corpus, package.open_features(folder, "appearance")
    found = sorted(
        (clip.start, clip.end, each.source, each.target, seconds_shown(store[each.clip]))
        for each in corpus.sentences["train"] + corpus.sentences["dev"]
        for clip in [corpus.clips[each.clip]]
    )
    assert found == [
        (start, end, "It is a red bin.", text, frames_of(start, end))
        for number, (start, end, text) in enumerate(UTTERANCES)
        if number != ONLY_ENGLISH
    ]


def test_unpaired_cues_and_the_offset_are_reported(folder):
    notices = vidmt("fetch", "-C", folder).stderr
    assert "39 pairs of subtitles. Unpaired and left out: 2 cues in 'en' and 1 in 'ja'." in notices
    assert "1 unpaired in 'ja' (line 11); 'ja' moved by -7.3 s" in notices


@pytest.fixture
def frames_read(monkeypatch):
    """For each sentence, the times on the frames that the model is given."""
    frames, search = [], module.search

    def watched(members, settings):
        ((_, examples, stores),) = members
        clips = [example.clips.get("appearance") for example in examples]
        frames.extend(clip and seconds_shown(stores["appearance"][clip]) for clip in clips)
        return search(members, settings)

    monkeypatch.setattr(module, "search", watched)
    return frames


def test_each_cue_is_translated_with_its_own_frames(folder, frames_read, tmp_path, monkeypatch):
    times = [(100.25, 103), (0, 2), (101, 104), (0, 2), (254, 257), (9, 9), (300, 303), (310, 312)]
    file = write_subtitles(tmp_path / "a.vtt", [(*each, "It is a red bin.") for each in times])
    notices = record_notices(monkeypatch)
    package.Translator.load(folder).translate_subtitles(file, folder / "films/film.mkv")
    shown = [frames_of(start, min(end, 256)) for start, end in times[:5]]
    assert frames_read == [*shown, None, None, None]
    assert "No frames for 3 of the sentences, at 9.0 s, 300.0 s, 310.0 s" in notices[-1]


def test_short_cues_are_widened_as_in_training(folder, frames_read, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    steps = pipeline_in(copy, "corpus.context_seconds=6", "training.steps=1")
    steps.fetch(), steps.extract()
    moved = (copy / "runs" / steps.train().run).rename(tmp_path / "moved")
    translator = package.Translator.load(moved)
    frames_read.clear()
    times = [(20, 22), (0, 1), (40, 48)]
    translator.translate(["A bin."] * 3, [folder / "films/film.mkv"] * 3, times=times)
    assert frames_read == [frames_of(18, 24), frames_of(0, 3.5), frames_of(40, 48)]


def test_a_film_that_is_deleted_keeps_its_features(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "films/film.mkv").rename(film := copy / "films/film.mp4")
    pipeline_in(copy).fetch()
    film.unlink()
    steps = pipeline_in(copy)
    steps.fetch(), steps.extract()
    assert len(package.open_features(copy, "appearance")) == SCENES - 1


def test_the_command_prints_the_same_cues_and_each_scene_decides(folder, tmp_path):
    cues = [(start, end, "<i>It is a\nred bin.</i>") for start, end, _ in UTTERANCES[:8]]
    file, film = write_subtitles(tmp_path / "film.en.srt", cues), folder / "films/film.mkv"
    done = vidmt("translate", "-C", folder, "--input", file, "--video", film)
    assert done.stdout == subtitle_text([(a, b, f"<i>{t}</i>") for a, b, t in UTTERANCES[:8]])


def test_times_on_standard_input_are_not_translated(folder, monkeypatch, capsys):
    text = subtitle_text([(1, 2.5, "It is a red bin.")], ".ass")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-8-sig"))))
    translate(folder=folder)
    assert capsys.readouterr().out in [subtitle_text([(1, 2.5, each)], ".ass") for each in BINS]
    translate(text, folder=folder, as_json=True)
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["source"], row["start"], row["end"]) == ("It is a red bin.", 1, 2.5)


def test_a_film_that_holds_none_of_the_cues_is_refused(folder, tmp_path):
    file = write_subtitles(tmp_path / "a.srt", [(50, 52, "A bin."), (60, 62, "A bin.")])
    with pytest.raises(package.VidmtError, match=r"short.mkv: at 2.0 s .* 50 to 52$"):
        package.Translator.load(folder).translate_subtitles(
            file, clock_video(tmp_path / "short.mkv", 2)
        )
