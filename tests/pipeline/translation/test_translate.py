import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidmt as package
from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, pipeline_in, vidmt, word_workspace, write_rows
from vidmt.errors import VidmtError
from vidmt.pipeline.translation.evaluate.step import wrong_clips

BOX, DUSTBIN = "一个红箱子。", "一个红垃圾桶。"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = word_workspace(tmp_path_factory.mktemp("trained"))
    for model in ("best", "spatial-han"):
        pipeline_in(folder, "training.steps=80", f"translator.model={model}").train()
    return folder


def test_the_clip_decides_and_blank_lines_stay_aligned(folder):
    sentences, clips = (
        ["A red bin.", " ", "A red bin.", "A red bin."],
        ["test2", None, "test1", None],
    )
    *known, guess = package.Translator.load(folder).translate(sentences, clips=clips)
    assert known == [BOX, "", DUSTBIN]
    assert guess in (BOX, DUSTBIN)


def test_the_command_reads_an_argument_a_file_or_standard_input(folder, tmp_path):
    (tmp_path / "in").write_bytes(b"\xef\xbb\xbfA red bin.\r\n\r\nA red bin.\r\n")
    (tmp_path / "clips").write_text("test1\n\ntest2\n")
    done = vidmt(
        "translate", "-C", folder, "--input", tmp_path / "in", "--clips", tmp_path / "clips"
    )
    assert done.stdout == f"{DUSTBIN}\n\n{BOX}\n"
    assert (
        vidmt("translate", "-C", folder, "--clip", "test2", stdin="A red bin.").stdout == BOX + "\n"
    )
    lines = vidmt("translate", "A red bin.", "-C", folder, "--clip", "test1", "--n-best", 7).stdout
    rows = [line.split("\t") for line in lines.splitlines()]
    assert (len(rows), rows[0][2]) == (7, DUSTBIN)
    assert sorted(rows, key=lambda row: -float(row[1])) == rows


def test_different_models_make_an_ensemble(folder):
    runs = [run.name for run in pipeline_in(folder).workspace.runs.all()]
    assert package.Translator.load(folder, runs).translate(["A red bin."], clips=["test1"]) == [
        DUSTBIN
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sentences": ["", "word " * 500]}, "line 2: .* over the limit"),
        ({"sentences": ["A"], "clips": ["tset1"]}, "knows no clip tset1"),
        ({"sentences": ["A"], "videos": ["a.mp4"]}, "imported objects"),
        ({"sentences": ["A", "B"], "clips": ["test1"]}, "an item for each"),
        ({"sentences": "A red bin."}, "a list"),
    ],
)
def test_bad_input_is_refused_with_the_cause(folder, arguments, cause):
    with pytest.raises(VidmtError, match=cause):
        package.Translator.load(folder).translate(**arguments)


def test_a_moved_run_translates_but_refuses_another_recipe(folder, tmp_path):
    moved = shutil.copytree(pipeline_in(folder).workspace.runs.find().folder, tmp_path / "run")
    assert package.Translator.load(moved).translate(["A red bin."])[0] in (BOX, DUSTBIN)
    other = word_workspace(tmp_path / "other")
    for store in other.glob("features/objects-*"):
        store.rename(store.with_name("objects-another"))
    (other / "ledger.sqlite").unlink()
    with pytest.raises(VidmtError, match="refuses any other"):
        pipeline_in(other).evaluate(str(moved))


def test_a_split_without_references_is_translated_and_submitted(folder, tmp_path):
    write_rows(
        tmp_path / "public.jsonl",
        [{"clip": c, "source": "A red bin."} for c in ("test1", "test1", "x")],
    )
    setting = f"corpus.test={tmp_path}/public.jsonl"
    assert pipeline_in(folder, setting).evaluate().all is None
    vidmt("translate", "-C", folder, "--set", setting, "--submission", tmp_path / "out.json")
    submitted = json.loads((tmp_path / "out.json").read_text())
    assert [*submitted] == ["test1&0", "test1&1", "x&0"]
    assert submitted["test1&1"] == " ".join(DUSTBIN)


def test_a_new_video_is_extracted_by_the_runs_own_recipe(tmp_path):
    steps = clip_workspace(tmp_path, "abc")
    for start, clip in enumerate("abc"):
        clock_video(tmp_path / f"clips/{clip}.mp4", 2, 40 * start)
    steps.fetch(), steps.extract(), steps.train()
    (tmp_path / "vidmt.toml").write_text("[features.appearance]\nfps = 3")
    translator = package.Translator.load(tmp_path)
    (stored,), (other,) = (translator.n_best(["A bin."], 1, clips=[clip])[0] for clip in "ac")
    ((fresh,),) = translator.n_best(["A bin."], 1, videos=[tmp_path / "clips/a.mp4"])
    assert fresh.score == pytest.approx(stored.score, abs=abs(other.score - stored.score) / 10)


@given(st.sets(st.text(min_size=1), min_size=1, max_size=30))
def test_the_wrong_video_is_never_a_clips_own(clips):
    store = clips | {""}
    swaps = wrong_clips([*clips], store)
    assert swaps == wrong_clips(sorted(clips), store)
    assert swaps.keys() == clips
    assert all(other != clip and other in store for clip, other in swaps.items())
