"""`translator.model = "vlm"` from end to end, with a tiny SmolVLM of random weights."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vidmt
from tests.support.films import write_subtitles
from tests.support.forks import command_json
from tests.support.videos import clock_video, shown_time
from tests.support.vlms import save_tiny_vlm, vlm_workspace
from tests.support.workspaces import pipeline_in, write_rows
from vidmt.errors import VidmtError
from vidmt.models.translators.vlm.model import VisionLanguageModel
from vidmt.pipeline.freshness import Freshness
from vidmt.pipeline.translation.translate import prompted
from vidmt.pipeline.upkeep.doctor import examine


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = vlm_workspace(tmp_path_factory.mktemp("vlm"))
    return folder, pipeline_in(folder).run()


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "moved")


@pytest.fixture
def calls(monkeypatch):
    """The frames or the prompts that each call of the real model was given."""
    seen = {"encode": [], "generate": []}

    def watch(name, method):
        def watched(self, given, *others):
            seen[name].append(given)
            return method(self, given, *others)

        return watched

    for name in seen:
        monkeypatch.setattr(
            VisionLanguageModel, name, watch(name, getattr(VisionLanguageModel, name))
        )
    return seen


def test_a_run_needs_no_training_split_and_no_features(finished):
    folder, result = finished
    assert result.evaluate.run.startswith("vlm-frames-") and result.twin.run.startswith("vlm-text-")
    assert result.evaluate.coverage == {"clips": 4, "frames": 3}
    assert result.evaluate.missing_video.sentences == 2 and result.report.video.clips == 3
    assert Path(result.report.report).exists() and not (folder / "features").exists()
    assert result.twin.all.contrastive.value == 50

    pipeline = pipeline_in(folder)
    own, twin = pipeline.translations(), pipeline.translations(result.twin.run).all
    assert own.all | own.withheld_video == twin
    for other in (own.withheld_video, own.wrong_video):
        assert any(own.all[key] != text for key, text in other.items())


def test_translator_gives_what_evaluation_gave_whatever_the_batch(finished, monkeypatch):
    folder, _ = finished
    pipeline, translator = pipeline_in(folder), vidmt.Translator.load(folder)
    sentences, wanted = pipeline.corpus.sentences["test"], pipeline.translations().all
    assert translator.translate_corpus(sentences) == [*wanted.values()]
    monkeypatch.setitem(prompted.BATCH_TOKENS, "cpu", 1)
    files = [next(folder.glob(f"clips/{each.clip}.*"), None) for each in sentences]
    assert translator.translate([each.source for each in sentences], files) == [*wanted.values()]
    twin = vidmt.Translator.load(folder, "vlm-text")
    assert twin.translate_corpus(sentences) == [*pipeline.translations("vlm-text").all.values()]
    with pytest.raises(VidmtError, match="knows no clip typo"):
        translator.translate(["A bin."], clips=["typo"])
    with pytest.raises(VidmtError, match="ensemble"):
        vidmt.Translator.load(folder, ["vlm-text", "vlm-frames"])


def test_a_prompt_is_not_padded_for_the_sake_of_another(finished, calls):
    vidmt.Translator.load(finished[0]).translate(["A", "A" * 33, "B", "A" * 65, "C"])
    assert sorted(len(batch) for batch in calls["generate"]) == [1, 1, 3]


def test_a_deleted_video_is_fetched_again_although_its_features_stand(folder):
    shutil.make_archive(folder / "packed", "tar", folder / "clips")
    features = ['videos.sources=["packed.tar"]', "features.appearance.size=32"]
    features += ["features.appearance.model=resnet18.a1_in1k", "features.appearance.weights=random"]
    shutil.rmtree(folder / "clips")
    (folder / "ledger.sqlite").unlink()
    pipeline = pipeline_in(folder, *features)
    pipeline.fetch(), pipeline.extract()
    [video] = pipeline.workspace.downloads.rglob("a*.mp4")
    video.unlink()
    assert pipeline.with_settings({"translator.streams": []}).fetch().new == 0
    assert pipeline.fetch().new == 1


def test_a_cue_is_shown_its_own_seconds(finished, tmp_path, calls):
    film, subtitles = clock_video(tmp_path / "film.mp4", 8), tmp_path / "film.srt"
    write_subtitles(subtitles, [(0, 2, "A bin."), (4, 8, "<image> {sentence}"), (20, 22, "Late.")])
    written = vidmt.Translator.load(finished[0]).translate_subtitles(subtitles, film)
    assert written.count("-->") == 3
    times = [[*map(shown_time, frames)] for frames in calls["encode"]]
    assert np.allclose(times, [[0.5, 1.5], [5, 7]], atol=0.11)


def test_an_interrupted_evaluation_resumes_and_its_twin_costs_nothing(folder, calls, monkeypatch):
    pipeline = pipeline_in(folder, "translator.prompt='Say: {sentence}'", "study.twin=false")
    monkeypatch.setitem(prompted.BATCH_TOKENS, "cpu", 1)
    generate = VisionLanguageModel.generate

    def interrupted(*arguments):
        if len(calls["generate"]) == 4:
            raise KeyboardInterrupt
        return generate(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(VisionLanguageModel, "generate", interrupted)
        pipeline.experiment()
    with (pipeline.workspace.runs.find().folder / "translations.jsonl").open("a") as journal:
        journal.write('\n{"cut sho')
    calls["encode"].clear()
    pipeline.with_settings({"study.twin": True}).experiment()
    # Two sources, each without frames and with those of three clips.
    assert len(calls["generate"]) == 2 * (1 + 3)
    # To translate the last two clips, and to score all three. A picture is one frame.
    assert [*map(len, calls["encode"])] == [2, 1, 2, 2, 1]


def test_a_video_that_is_deleted_replaced_or_undecodable_is_never_stood_in_for(folder, calls):
    pipeline = pipeline_in(folder)
    before = pipeline.translations()
    assert not calls["generate"]
    Freshness(pipeline.inputs).mark_trained()

    (folder / "clips/a.mp4").unlink()
    clock_video(folder / "clips/b.mp4", 2, start=30)
    assert Freshness(pipeline.inputs).changed == 2
    assert pipeline.evaluate().coverage == {"clips": 4, "frames": 2}
    assert pipeline.translations().all["a&0"] == before.withheld_video["a&0"]
    assert shown_time(calls["encode"][0][0]) > 30

    video = clock_video(folder / "clips/d.mp4", 12, movflags="faststart")
    content = video.read_bytes()
    third = (len(content) - content.index(b"mdat")) // 3
    video.write_bytes(content[: -2 * third] + bytes(third) + content[-third:])
    assert pipeline.fetch().new == 1
    assert pipeline.evaluate().coverage == {"clips": 4, "frames": 2}


def test_a_run_is_of_one_revision_of_its_base(folder):
    pipeline = pipeline_in(folder)
    first = pipeline.train().run
    assert pipeline_in(folder, "training.seed=3", "training.steps=9").train().run == first
    save_tiny_vlm(folder / "base", seed=1)
    with pytest.raises(VidmtError, match="no longer those"):
        vidmt.Translator.load(folder)
    assert pipeline.train().run != first
    pipeline.remove_runs(first)
    assert not (folder / "runs" / first).exists()


def test_a_study_varies_the_frames_and_shares_one_twin(folder):
    pipeline = pipeline_in(folder, 'study.vary={"translator.frames"=[1, 2]}', "study.seeds=[0, 1]")
    rows = pipeline.study().rows
    assert [row.system for row in rows] == [f"vlm (frames, frames = {n})" for n in (1, 2)]
    assert [len(row.runs) for row in rows] == [1, 1]
    runs = command_json("runs", "-C", folder)
    assert len(runs) == 3 and {run["dev_bleu"] for run in runs} == {None}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("translator.prompt='Translate.'", "needs {sentence}"),
        ("translator.prompt='{sentence} in {langauge}'", "{langauge} is none of"),
        ("translator.frames=0", "translator.frames = 0"),
        ("translator.streams=['motion']", "vlm reads frames"),
        ("translator.missing='drop'", "translator.missing"),
        ("translator.base='clips'", "no config.json"),
        ("corpus.source='xx'", "no name for the language 'xx'"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_no_run(finished, setting, message):
    pipeline = pipeline_in(finished[0], setting)
    with pytest.raises(VidmtError, match=message):
        pipeline.train()
    assert len(pipeline.runs()) == 2


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "t5"}, "is a 't5' model"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "custom code"),
    ],
)
def test_another_kind_of_base_is_refused_and_its_code_is_not_run(folder, config, message):
    (folder / "base/config.json").write_text(json.dumps(config))
    (folder / "base/own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    with pytest.raises(VidmtError, match=message):
        pipeline_in(folder).train()
    failed = [each.check for each in examine(pipeline_in(folder).workspace) if not each.ok]
    assert failed == ["translator.base"] and not (folder / "ran").exists()


def test_without_fetching_there_is_no_score(tmp_path):
    pipeline = pipeline_in(vlm_workspace(tmp_path))
    pipeline.train()
    with pytest.raises(VidmtError, match="vidmt fetch"):
        pipeline.evaluate()


@pytest.mark.downloads
def test_smolvlm_tells_red_from_blue(tmp_path):
    (tmp_path / "vidmt.toml").write_text(
        '[corpus]\ntarget = "en"\ntest = "test.jsonl"\n[translator]\nmodel = "vlm"\n'
        'base = "HuggingFaceTB/SmolVLM-256M-Instruct"\nprompt = "{sentence}"\n[search]\nbeam = 1'
    )
    write_rows(tmp_path / "test.jsonl", [{"clip": "a", "source": "A bin."}])
    files = [tmp_path / f"{colour}.png" for colour in ("red", "blue")]
    for file in files:
        Image.new("RGB", (64, 64), file.stem).save(file)
    pipeline_in(tmp_path).train()
    translator = vidmt.Translator.load(tmp_path)
    answers = translator.translate(["What color is this image? Answer in one word."] * 2, files)
    assert "red" in answers[0].lower() and "blue" in answers[1].lower()
    assert len(translator.runs[0].spec.architecture["revision"]) == 40
