import subprocess
import time

import pytest
import torch
from safetensors.torch import load_file

from tests.support.workspaces import COMMAND, steps_in, vidmt, word_workspace
from vidmt.errors import VidmtError
from vidmt.models.catalogue import TRANSLATORS, translator_class
from vidmt.models.translators.base import Regimen
from vidmt.pipeline.train.feed import Feed
from vidmt.pipeline.train.schedule import Course
from vidmt.pipeline.translate.batches import Example


@pytest.fixture
def folder(tmp_path):
    return word_workspace(tmp_path / "workspace")


def weights(folder):
    return load_file(steps_in(folder).workspace.runs.find().weights)


@pytest.mark.parametrize("model", TRANSLATORS)
def test_every_model_learns_and_uses_the_video_if_it_has_one(folder, model):
    steps = steps_in(folder, f"translator.model={model}", "training.steps=150")
    steps.train()
    scores = steps.evaluate()
    assert scores["all"]["bleu"] > 40
    if steps.workspace.streams:
        assert scores["right_video"]["bleu"] > max(90, scores["wrong_video"]["bleu"] + 15)
        assert (scores["right_video"]["sentences"], scores["missing_video"]["sentences"]) == (
            48,
            12,
        )
    else:
        assert scores["right_video"] is None


def test_the_paper_size_is_gu_et_als():
    shape, regimen = translator_class("spatial-han").sizes["paper"]
    assert (shape.embedding, shape.width, shape.layers) == (1024, 512, 2)
    assert (regimen.learning_rate, regimen.max_length, regimen.min_count) == (0.001, 40, 6)


@pytest.mark.parametrize("model", ["spatial-han", "best"])
def test_a_killed_run_ends_with_the_weights_of_an_undisturbed_one(folder, tmp_path, model):
    settings = [
        f"--set=translator.model={model}",
        "--set=training.steps=260",
        "--set=training.batch_size=4",
    ]
    with subprocess.Popen([COMMAND, "train", "-C", folder, *settings]) as process:
        while process.poll() is None and not [*folder.glob("runs/*/checkpoint.safetensors")]:
            time.sleep(0.01)
        process.kill()
    assert "Resuming" in vidmt("train", "-C", folder, *settings).stderr
    vidmt("train", "-C", word_workspace(tmp_path / "undisturbed"), *settings)
    torch.testing.assert_close(weights(folder), weights(tmp_path / "undisturbed"), atol=0, rtol=0)


def test_two_processes_learn_what_one_does(folder):
    one, two = (
        steps_in(
            folder,
            f"training.processes={count}",
            "training.steps=100",
            "device=cpu",
        )
        for count in (1, 2)
    )
    losses = [steps.train()["history"][-1]["loss"] for steps in (one, two)]
    assert losses[1] == pytest.approx(losses[0], rel=0.15)
    assert two.evaluate()["right_video"]["bleu"] > 90


def test_a_run_is_reused_until_what_it_saw_changes(folder):
    first = steps_in(folder).train()
    assert steps_in(folder, "search.beam=2", "translator.min_coverage=0.1").train() == first
    assert steps_in(folder, "training.seed=1").train()["run"] != first["run"]
    (folder / "train.jsonl").write_text((folder / "train.jsonl").read_text().replace("red", "blue"))
    assert steps_in(folder).train()["run"] != first["run"]
    assert [*folder.glob(f"runs/{first['run']}/tensorboard/events*")]


def test_minutes_become_steps_once_and_the_twin_takes_as_many(folder):
    (folder / "vidmt.toml").write_text(
        (folder / "vidmt.toml").read_text().replace("steps = 8", "minutes = 0.03")
    )
    steps = steps_in(folder)
    first = steps.train()
    assert first["steps"] == first["step"] == steps.train()["steps"]
    assert steps.train_twin(first["run"])["step"] == first["steps"]


def test_low_coverage_stops_training_unless_the_limit_is_lowered(folder):
    with pytest.raises(VidmtError, match=r"48 of 60 training clips.*min_coverage"):
        steps_in(folder, "translator.min_coverage=0.9").train()


def test_every_sentence_left_out_is_counted(folder):
    steps = steps_in(folder, "translator.missing=drop", "training.max_length=6")
    outcome = steps.train()
    counts = {"trained_on": 72, "too_long": 72, "dropped_without_video": 36, "with_video": 72}
    assert outcome["sentences"] == counts
    assert steps.train_twin(outcome["run"])["sentences"] == counts | {"with_video": 0}
    assert steps.evaluate()["all"]["sentences"] == 60


def test_a_stream_that_the_model_cannot_read_is_refused(folder):
    with pytest.raises(VidmtError, match="transformer reads no video"):
        steps_in(folder, "translator.model=transformer", "translator.streams=['motion']").train()


def test_training_stops_after_ten_flat_evaluations_and_halves_the_rate_after_two():
    regimen, course = Regimen(1.0, "plateau"), Course(steps=10**6)
    seen = []
    for bleu in [5, 9, *[8] * 10]:
        assert not course.over(regimen, patience=10)
        seen.append((course.evaluated(1.0, bleu), course.learning_rate(regimen)))
    assert seen[:4] == [(True, 1), (True, 1), (False, 1), (False, 0.5)]
    assert course.over(regimen, patience=10)


@pytest.mark.parametrize("share_clips", [False, True])
@pytest.mark.parametrize("processes", [1, 3])
def test_an_epoch_shows_every_sentence_once(share_clips, processes):
    examples = [
        Example([n + 9], {"objects": f"c{n // 5}"}, [n + 9] * (1 + n % 7)) for n in range(101)
    ]
    feeds = [
        Feed(examples, {}, Regimen(1, "constant", 10), 0, share_clips, r, processes)
        for r in range(processes)
    ]
    seen = [
        token
        for feed in feeds
        for step in range(11, 22)
        for token in feed.batch(step).target[:, 0].tolist()
    ]
    assert sorted(filter(None, seen)) == [*range(9, 110)]
