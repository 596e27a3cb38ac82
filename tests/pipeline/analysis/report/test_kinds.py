"""Reports of other kinds of clips and runs."""

import numpy as np
import pytest
from PIL import Image

from reference.clips import scene
from tests.support.bases import write_base
from tests.support.report_attention import TINY, model_attention, sharpen_attention
from tests.support.report_page import alpha
from tests.support.videos import clock_video
from tests.support.vlms import vlm_workspace
from tests.support.workspaces import clip_workspace, pipeline_in, word_workspace
from vidmt.pipeline.analysis.report.step import report_run
from vidmt.pipeline.translation.evaluate.step import evaluate
from vidmt.pipeline.translation.translate import search
from vidmt.pipeline.translation.translate.compatibility import frames_seen

QUARTERS = "features.objects.model=tests.support.quarters:Quarters"
WIDE_CLIPS = ["Bfyp0C02sko_000248_000258", "5-xGskbsBgI_000055_000065"]


def test_real_wide_clips_keep_their_shape_and_patches_lie_where_the_encoder_looked(
    shared, tmp_path, page, monkeypatch
):
    sharpen_attention(monkeypatch)
    settings = ["features.appearance.grid=2", "features.appearance.frames=4", "study.twin=false"]
    rows = [
        {"clip": f"clip{n}", "path": f"{shared}/clips/vatex/{clip}.mp4", "start": n, "end": n + 3}
        for n, clip in enumerate(WIDE_CLIPS)
    ]
    pipeline = clip_workspace(tmp_path, rows, *settings, *TINY)
    pipeline.fetch(), pipeline.extract()
    index = pipeline.experiment().report.report
    sentence = pipeline.corpus.sentences["dev"][0].id
    page.open(index, sentence=sentence, word=1)

    weights = model_attention(pipeline, sentence)["appearance"][0]
    heat = [*map(float, page.styles(".chosen .tile .patch", "opacity"))]
    assert heat == pytest.approx(0.65 * weights / weights.max(), abs=0.01)
    (stage,), (grid,) = page.rectangles(".chosen .stage"), page.rectangles(".chosen .stage .heat")
    assert stage["width"] / stage["height"] == pytest.approx(16 / 9, abs=0.02)
    # This ResNet sees a central square of 95% of the shorter side.
    assert [grid["width"], grid["height"]] == pytest.approx([0.95 * stage["height"]] * 2, abs=2)
    assert grid["left"] - stage["left"] == pytest.approx(stage["right"] - grid["right"], abs=1)
    assert page.each(".chosen video", "e.duration") == [pytest.approx(3, abs=0.15)]
    page.check_layout("wide-clips")


def test_pictures_under_a_mask(tmp_path, page):
    pictures = [tmp_path / f"private/{number}.png" for number in range(4)]
    pictures[0].parent.mkdir()
    for seed, file in enumerate(pictures):
        Image.fromarray(scene(np.random.default_rng(seed), 300, 200)[0]).save(file)
    settings = ["translator.streams=['objects']", "translator.mask=progressive:2", QUARTERS]
    colours = "features.appearance.model=tests.support.mylab:Colours"
    pipeline = clip_workspace(
        tmp_path / "work", [*map(str, pictures)], *settings, *TINY, colours, "study.twin=false"
    )
    pipeline.fetch(), pipeline.extract()
    page.open(pipeline.experiment().report.report)
    assert "Source masked: progressive:2" in page.texts("header")[0]
    assert page.texts(".source") == ["A bin."]
    assert page.texts(".token") == ["a", "[p]", "[p]", "</s>"]
    assert page.texts("video, .play, .tile") == []
    assert "private" not in page.browser.page_source

    (name,) = page.texts(".id")
    page.run("document.querySelector('.overlay').hidden = true")
    shown = page.pixels(".stage")
    original = Image.open(tmp_path / "private" / name.removesuffix("&0"))
    assert np.abs(shown - np.array(original.resize(shown.shape[1::-1]), float)).mean() < 10
    page.check_layout("masked-pictures")


def test_features_alone_give_frames_and_boxes(tmp_path, page):
    files = pipeline_in(tmp_path, QUARTERS)
    files.extract(["objects"], [str(clock_video(tmp_path / "a.mp4", 3))])
    page.open(files.report().report)
    assert (len(page.texts(".tile")), len(page.texts(".stage .box"))) == (3, 4)
    assert page.table("coverage")[1] == ["files", "1", "1", "0", "0", "1"]
    page.check_layout("features")


def test_a_vision_language_model_shows_its_frames_and_its_contrastive_accuracy(tmp_path, page):
    pipeline = pipeline_in(vlm_workspace(tmp_path))
    page.open(pipeline.run().report.report)
    frames = frames_seen(pipeline.workspace.runs.find())
    times = [f"{2 * (n + 0.5) / frames:g} s" for n in range(frames)]
    assert page.each(".card:first-child .tile", "e.title") == times
    assert page.texts("#curves, .word") == [] and len(page.texts("video")) == 4
    assert page.texts(".missing") == ["Translated without video (missing: not found)"] * 2
    assert page.texts(".contrast")[0] == "垃圾桶。"
    assert page.texts(".continues") == []
    header, *rows = page.table("scores")
    assert all(0 <= float(row[header.index("Contrastive %")]) <= 100 for row in rows)
    assert str(tmp_path) not in page.browser.page_source
    page.check_layout("vlm")


def test_a_pretrained_model_shows_its_own_tokens(tmp_path, page, monkeypatch):
    base = write_base(tmp_path / "private/base", "marian")
    settings = ["translator.model=pretrained", f"translator.base={base}", "training.steps=0"]
    quick = ["translator.streams=['objects']", "translator.video_scales=[]", "search.beam=1"]
    pipeline = pipeline_in(word_workspace(tmp_path / "work"), *settings, *quick)
    monkeypatch.setattr(search, "length_limits", lambda source: source.tokens[:, 0] * 0 + 3)
    done = evaluate(pipeline.inputs, pipeline.workspace.runs.find(pipeline.train().run), "dev")
    # Random weights write nonsense, so these stand in: the second is too long for the base.
    done.translations.all.update({"dev1&0": "一个红，箱子。", "dev1&1": "箱红" * 70})
    page.open(report_run(pipeline.inputs, done, None).report, sentence="dev1&0", word=3)
    assert "".join(page.texts(".chosen .token")).replace("␣", "") == ">>cmn_Hans<<Aredbin.</s>"
    assert "".join(page.texts(".chosen .translation .word")) == "一个红，箱子。"
    assert max(map(alpha, page.styles(".chosen .token", "backgroundColor"))) == 0.6
    assert page.texts(".chosen + .card .translation") == ["箱红" * 70]
    assert page.texts("#curves") == []
    assert "Base: …/base" in page.texts("header")[0] and "private" not in page.browser.page_source
    page.check_layout("pretrained")
