"""Clips beside their sentences. Each frame of these videos shows its own time."""

import shutil
from pathlib import Path
from unittest.mock import Mock

import av
import numpy as np
import pytest
from selenium.webdriver import Keys

from tests.support.quarters import NAMES
from tests.support.report_attention import TINY, check_boxes, model_attention, sharpen_attention
from tests.support.report_page import alpha
from tests.support.videos import clock_video, shown_time
from tests.support.workspaces import clip_workspace, pipeline_in, write_rows
from vidmt.errors import ClipError
from vidmt.pipeline.worker import Worker
from vidmt.records import Reason
from vidmt.storage.ledger import Download, Extraction, State

HOSTILE = "</script><script>document.title = 'pwned'</script> <img src=x> &amp; {{ 1 }}"
SETTINGS = [
    "corpus.test=test.jsonl",
    "translator.model=spatial-han",
    "translator.streams=['objects']",
    "features.appearance.model=tests.support.mylab:Colours",
    "features.objects.model=tests.support.quarters:Quarters",
]


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """A long clip, seconds of a film that browsers cannot play, and five ways to have nothing."""
    folder, outside = tmp_path_factory.mktemp("clips"), tmp_path_factory.mktemp("private-disk")
    clip_workspace(folder, "ab")
    for start, clip in enumerate(["a", "b", "f'\"<&=#", "slow"]):
        clock_video(folder / f"clips/{clip}.mp4", 2, 37 * start)
    clock_video(folder / "clips/long.mp4", 40, size=(192, 108))
    (outside / "broken.mp4").write_text("no video")
    film = str(clock_video(outside / "film.avi", 30))
    rows = [
        {"clip": "long"},
        {"clip": "cue", "path": film, "start": 17, "end": 20},
        {"clip": "f'\"<&=#", "source": HOSTILE},
        {"clip": "broken", "path": str(outside / "broken.mp4")},
        *({"clip": clip} for clip in ["gone", "throttled", "slow"]),
    ]
    write_rows(folder / "test.jsonl", [{"source": "A bin.", "target": "箱子。"} | r for r in rows])
    (folder / "clips/slow.mp4").rename(folder / "slow.mp4")
    pipeline = pipeline_in(folder, *SETTINGS, *TINY, "training.steps=30")
    pipeline.fetch(), pipeline.extract()
    (folder / "slow.mp4").rename(folder / "clips/slow.mp4")
    pipeline.fetch()
    refusal = "https://user:hunter22@example.invalid/v?token=hunter22: 429"
    store = pipeline.workspace.recipe("objects").name
    with pipeline.workspace.ledger() as ledger:
        ledger.record_downloads([Download("throttled", "pending", "web", "throttled", refusal)])
        ledger.record_extractions([Extraction(store, "slow", State.PENDING, Reason.TIMEOUT, film)])
    pipeline.train()
    with pytest.MonkeyPatch.context() as monkeypatch:
        sharpen_attention(monkeypatch)
        yield pipeline


@pytest.fixture(scope="module")
def index(pipeline, tmp_path_factory):
    """A copy, away from the workspace and its videos."""
    written = Path(pipeline.report().report).parent
    return shutil.copytree(written, tmp_path_factory.mktemp("copy") / "a #1 report?") / "index.html"


def time_on_stage(page):
    page.run("document.querySelector('.stage .overlay').hidden = true")
    time = shown_time(page.pixels(".stage"))
    page.run("document.querySelector('.stage .overlay').hidden = false")
    return time


def test_a_word_lights_the_models_own_boxes_on_all_forty_frames(pipeline, index, page):
    attention = model_attention(pipeline, "long&0")
    page.open(index, search="long")
    assert page.texts(".token")[-1] == "</s>"
    for word in (0, 1):
        boxes, text = attention["objects"][word].reshape(40, 5), attention["text"][word]
        check_boxes(page.point(".word", word), boxes)
        frames = boxes.sum(axis=1)
        glows = [*map(float, page.styles(".glow", "opacity"))]
        assert glows == pytest.approx(frames / frames.max(), abs=0.02)
        tokens = [*map(alpha, page.styles(".token", "backgroundColor"))]
        assert tokens == pytest.approx(0.6 * text / text.max(), abs=0.02)
        shares = [float(each.rstrip("%")) for each in page.texts(".share b")]
        assert shares == pytest.approx([100 * text.sum(), 100 * boxes.sum()], abs=0.6)
        assert frames[int(time_on_stage(page))] == pytest.approx(frames.max(), rel=0.01)
    page.point("h2", -1)
    assert not page.texts(".box.lit") and {*page.styles(".glow", "opacity")} == {"0"}
    page.check_layout("long")


def test_a_box_shows_its_label_with_its_score_or_its_weight(pipeline, index, page):
    def labels():
        return [
            each
            for each in page.each(".stage .label", "e.checkVisibility() && e.textContent")
            if each
        ]

    page.open(index, search="cue")
    assert (len(page.texts(".stage .box")), labels()) == (4, [])
    (stage,), box = page.rectangles(".stage"), page.rectangles(".stage .box")[1]
    assert (box["left"], box["top"]) == pytest.approx(
        (stage["x"] + stage["width"] / 2, stage["y"]), abs=1
    )
    page.point(".stage .box", 1)
    assert labels() == [f"{NAMES[1]} · 0.80"]

    weights = model_attention(pipeline, "cue&0")["objects"][0].reshape(3, 5)
    page.click(".word").click(".tile", int(weights.max(axis=1).argmax())).point(".stage .box")
    ((name, weight),) = [each.split(" · ") for each in labels()]
    assert weights[:, NAMES.index(name)].max() == pytest.approx(weights.max(), rel=0.01)
    assert float(weight.rstrip("%")) == pytest.approx(100 * weights.max(), abs=0.6)


def test_a_click_keeps_a_word_lit_through_a_reload_until_escape(index, page):
    page.open(index).click(".word", 1).point("h2", -1)
    lit = page.styles(".box.lit", "borderTopColor")
    assert lit and page.address == {"sentence": "long&0", "word": "2"}
    page.browser.refresh()
    assert page.settle().styles(".box.lit", "borderTopColor") == lit
    assert page.press(Keys.ESCAPE).texts(".box.lit") == [] and page.address == {}


def test_words_and_frames_are_reached_by_keyboard(index, page):
    page.open(index, search="cue").run("document.querySelector('.id a').focus()")
    page.press(Keys.TAB, Keys.RIGHT, Keys.ENTER)
    assert page.address["word"] == "2"
    page.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.RIGHT, Keys.RIGHT, Keys.ENTER)
    assert page.each(".tile", "e.ariaCurrent") == ["false", "false", "true"]


def test_seconds_of_a_film_play_and_enlarge_and_the_rest_of_it_stays_behind(index, page):
    page.open(index, search="cue")
    assert [time_on_stage(page.click(".tile", n)) for n in (2, 0, 1)] == [19.5, 17.5, 18.5]
    assert [shown_time(page.pixels(f".tile:nth-child({n})")) for n in (1, 3)] == [17.5, 19.5]
    small = page.rectangles(".stage")[0]
    assert page.click(".enlarge").rectangles(".stage")[0]["width"] > 1.8 * small["width"]
    page.click(".play").until("document.querySelector('video').currentTime > 1.7")
    assert page.texts(".stage .box") == []
    with av.open(index.parent / page.each("video", "e.getAttribute('src')")[0]) as video:
        assert [each.type for each in video.streams] == ["video"]
        times = {shown_time(frame.to_ndarray(format="rgb24")) for frame in video.decode()}
    assert sorted(times) == pytest.approx(np.arange(170, 200) / 10)


def test_coverage_adds_up_and_each_sentence_says_why_it_has_no_video(index, page):
    page.open(index, show="missing")
    assert page.table("coverage")[0] == [
        *("Split", "Clips", "Fetched", "Missing", "Pending", "Appearance", "Objects")
    ]
    assert page.table("coverage")[-1] == ["Total", "9", "6", "2", "1", "5", "5"]
    assert {cause: counts for cause, *counts in page.table("causes")} == {
        "Cause": ["Video", "Appearance", "Objects"],
        "Missing: not found": ["1", "1", "1"],
        "Missing: corrupt": ["1", "1", "1"],
        "Pending: throttled": ["1", "1", "1"],
        "Not extracted yet": ["0", "1", "0"],
        "Extraction failed: timeout": ["0", "0", "1"],
        "Total": ["3", "4", "4"],
    }
    causes = ["missing: corrupt", "missing: not found", "pending: throttled"]
    assert page.texts(".missing") == [
        f"Translated without video ({cause})" for cause in [*causes, "extraction failed: timeout"]
    ]
    page.click("[name=reason] option", 3)
    assert page.texts(".id") == ["throttled&0"]
    page.check_layout("missing")


def test_text_stays_text_in_the_page_and_in_its_address(index, page):
    page.open(index).find("[name=search]").send_keys(HOSTILE[:9])
    page.settle().click(".id a").browser.refresh()
    assert page.settle().address == {"search": HOSTILE[:9], "sentence": "f'\"<&=#&0"}
    assert page.texts(".chosen .source") == [HOSTILE]
    assert "pwned" not in page.browser.title and page.errors() == []


def test_the_folder_names_no_path_and_no_secret(pipeline, index):
    content = b"".join(file.read_bytes() for file in index.parent.rglob("*") if file.is_file())
    for private in (pipeline.workspace.root.parent, "private-disk", "film.avi", "hunter22"):
        assert str(private).encode() not in content


@pytest.mark.parametrize(
    ("lost", "message"),
    [("*", "is not in clips/"), ("*.jpg", "frames are lost"), ("*.mp4", "cannot be played")],
)
def test_lost_files_are_named_on_the_page(index, page, tmp_path, lost, message):
    shutil.copytree(index.parent, tmp_path, dirs_exist_ok=True)
    for file in (tmp_path / "clips").glob(lost):
        file.unlink()
    (problem,) = page.open(tmp_path / "index.html", search="cue").texts(".problem")
    assert message in problem and page.texts(".source") == ["A bin."]


def test_lost_files_are_made_again_and_only_vidmts_own_are_removed(pipeline, index):
    def files():
        return {file.name: file.stat().st_mtime_ns for file in clips.iterdir()}

    clips = Path(pipeline.report().report).with_name("clips")
    before = files()
    pipeline.report()
    assert files() == before

    next(clips.glob("*.mp4")).unlink()
    mine = {"0123456789.jpg": "", "abcdef0123.js": "mine()", "vidmt-talk.mp4": ""}
    of_0_2 = {
        "aaaaaaaaaa.js": 'clipLoaded("a", {"picture": "bbbbbbbbbb.jpg"});',
        "bbbbbbbbbb.jpg": "",
    }
    for name, text in (mine | of_0_2 | {f"vidmt-{'0' * 16}.mp4": ""}).items():
        (clips / name).write_text(text)
    pipeline.report()
    assert files().keys() == before.keys() | mine.keys()
    assert len(before.items() - files().items()) == 3  # that clip's video, frames and their times

    video = pipeline.workspace.root / "clips/long.mp4"
    away = video.rename(video.with_suffix(".away"))
    shutil.rmtree(clips)
    pipeline.report()
    assert len(files()) == len(before) - 3
    away.rename(video)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Worker, "call", Mock(side_effect=ClipError(Reason.TIMEOUT, "slow")))
        pipeline.report()
    assert len(files()) == len(before) - 3
    pipeline.report()
    assert files().keys() == before.keys()
