import re
import signal
import subprocess
import time
from itertools import islice

import pytest
import torch
from safetensors.torch import load_file

from tests.support.forks import command
from tests.support.workspaces import COMMAND, pipeline_in, word_workspace, write_rows
from vidmt.errors import VidmtError
from vidmt.hyperparameters import TrainingConfig
from vidmt.models.catalogue import FROM_SCRATCH
from vidmt.pipeline.streams import streams
from vidmt.pipeline.translation.batches import Example
from vidmt.pipeline.translation.train import schedule
from vidmt.pipeline.translation.train.loader import Loader
from vidmt.pipeline.translation.train.plan import make_plan
from vidmt.pipeline.translation.train.sampler import BatchSampler
from vidmt.storage.run_records import TrainerState

NARROW = ("translator.width=96", "translator.embedding=96", "translator.feed_forward=192")


@pytest.fixture
def folder(tmp_path):
    return word_workspace(tmp_path / "workspace")


def weights(folder):
    return load_file(pipeline_in(folder).workspace.runs.find().weights)


@pytest.mark.parametrize("model", FROM_SCRATCH)
def test_every_model_learns_and_uses_the_video_if_it_has_one(folder, model):
    steps = pipeline_in(folder, f"translator.model={model}", "training.steps=150", *NARROW)
    steps.train()
    scores = steps.evaluate()
    assert scores.all.bleu > 40
    if streams(steps.config):
        assert scores.right_video.bleu > max(90, scores.wrong_video.bleu + 15)
        assert (scores.right_video.sentences, scores.missing_video.sentences) == (
            48,
            12,
        )
    else:
        assert scores.right_video is None


@pytest.mark.parametrize("model", ["spatial-han", "best"])
def test_a_killed_run_ends_with_the_weights_of_an_undisturbed_one(folder, tmp_path, model):
    settings = [
        f"--set=translator.model={model}",
        "--set=training.steps=260",
        "--set=training.batch_size=4",
        "--set=training.bpe_dropout=0.1",
        *(f"--set={each}" for each in NARROW),
    ]
    with subprocess.Popen([COMMAND, "train", "-C", folder, *settings]) as process:
        while process.poll() is None and not [*folder.glob("runs/*/checkpoint.safetensors")]:
            time.sleep(0.01)
        process.kill()
    assert "Resuming" in command("train", "-C", folder, *settings).stderr
    command("train", "-C", word_workspace(tmp_path / "undisturbed"), *settings)
    torch.testing.assert_close(weights(folder), weights(tmp_path / "undisturbed"), atol=0, rtol=0)


def test_two_processes_learn_what_one_does(folder):
    one, two = (
        pipeline_in(
            folder,
            f"training.processes={count}",
            "training.steps=100",
            "device=cpu",
        )
        for count in (1, 2)
    )
    losses = [steps.train().history[-1].loss for steps in (one, two)]
    assert losses[1] == pytest.approx(losses[0], rel=0.15)
    assert two.evaluate().right_video.bleu > 90


def test_a_run_is_reused_until_what_it_saw_changes(folder):
    first = pipeline_in(folder).train()
    assert pipeline_in(folder, "search.beam=2", "translator.min_coverage=0.1").train() == first
    assert pipeline_in(folder, "training.seed=1").train().run != first.run
    (folder / "train.jsonl").write_text((folder / "train.jsonl").read_text().replace("red", "blue"))
    assert pipeline_in(folder).train().run != first.run
    assert [*folder.glob(f"runs/{first.run}/tensorboard/events*")]


def test_low_coverage_stops_training_unless_the_limit_is_lowered(folder):
    with pytest.raises(VidmtError, match=r"48 of 60 training clips.*min_coverage"):
        pipeline_in(folder, "translator.min_coverage=0.9").train()


def test_every_sentence_left_out_is_counted(folder):
    steps = pipeline_in(folder, "translator.missing=drop", "training.max_length=6")
    outcome = steps.train()
    counts = {"trained_on": 72, "too_long": 72, "dropped_without_video": 36, "with_video": 72}
    assert vars(outcome.sentences) == counts
    twin = steps.workspace.runs.find(steps.experiment().twin.run)
    assert vars(twin.outcome.sentences) == counts | {"with_video": 0}
    assert steps.evaluate().all.sentences == 60


def test_a_stream_that_the_model_cannot_read_is_refused(folder):
    with pytest.raises(VidmtError, match="transformer reads no video"):
        pipeline_in(folder, "translator.model=transformer", "translator.streams=['motion']").train()


def test_training_stops_after_ten_flat_evaluations_and_halves_the_rate_at_the_third():
    config, state = TrainingConfig(learning_rate=1, schedule="plateau"), TrainerState(steps=10**6)
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau(
        torch.optim.SGD([torch.zeros(1)], lr=1), "max", factor=0.5, patience=2
    )
    for number, bleu in enumerate([5, 9, *[8] * 10]):
        assert not schedule.is_over(state, config)
        assert schedule.record_evaluation(state, 1.0, bleu) == (number < 2)
        theirs.step(bleu)
        assert schedule.learning_rate(state, config) == theirs.get_last_lr()[0]
    assert schedule.is_over(state, config)
    assert schedule.learning_rate(state, config) == 1 / 8


@pytest.mark.parametrize("group_by_clip", [False, True])
@pytest.mark.parametrize("processes", [1, 3])
def test_an_epoch_shows_every_sentence_once(group_by_clip, processes):
    examples = [Example([n + 9], {}, [n + 9] * (1 + n % 7)) for n in range(101)]
    config = TrainingConfig(batch_size=10, group_by_clip=group_by_clip, processes=processes)
    sampler = BatchSampler(examples, [f"c{n // 5}" for n in range(101)], config)
    loaders = [
        Loader(examples, sampler, {}, config, torch.device("cpu"), r) for r in range(processes)
    ]
    seen = [
        token
        for loader in loaders
        for step in range(11, 22)
        for token in loader.batch(step).target[:, 0].tolist()
    ]
    assert sorted(filter(None, seen)) == [*range(9, 110)]


def test_a_long_training_on_a_cpu_says_so_at_its_start_and_reports_to_a_file(folder):
    line = [COMMAND, "train", "-C", folder, "--set=device=cpu", "--set=training.steps=9000000"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = (line for line in process.stderr if not line.startswith("step"))
            name, advice, progress = islice(lines, 3)
        finally:
            process.kill()
    assert re.match(r"Training spatial-han-objects-\w{8} on 180 pairs", name)
    assert re.search(r"will take about \d+ (h|days).*translator.size = 'small'", advice)
    assert re.match(
        r"Training spatial-han-objects-\w{8}: \d+ of 9,000,000, about \d+ \w+ left", progress
    )


@pytest.mark.parametrize(("processes", "stop"), [(1, "SIGTERM"), (1, "SIGINT"), (2, "SIGTERM")])
def test_an_interrupted_run_saves_its_last_step_and_ends_as_an_undisturbed_one(
    folder, tmp_path, processes, stop
):
    chosen = ["steps=120", "eval_steps=40", "batch_size=4", f"processes={processes}"]
    settings = ["--set=device=cpu", *(f"--set=training.{each}" for each in chosen)]
    line = [COMMAND, "train", "-C", folder, *settings]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("step 40"))
        time.sleep(0.1)
        process.send_signal(getattr(signal, stop))
        said = process.stderr.read()
    assert "Traceback" not in said
    saved = re.search(r"Saved \S+ at step (\d+)", said)[1]
    assert f"at step {saved}." in command("train", "-C", folder, *settings).stderr
    command("train", "-C", word_workspace(tmp_path / "undisturbed"), *settings)
    torch.testing.assert_close(weights(folder), weights(tmp_path / "undisturbed"), atol=0, rtol=0)


def test_best_ties_its_embeddings_where_languages_share_a_script(tmp_path):
    nouns = {"A dog": "Ein Hund", "A cat": "Eine Katze", "Anna": "Anna"}
    verbs = {"runs.": "läuft.", "sleeps.": "schläft.", "eats.": "isst."}
    pairs = [(f"{a} {b}", f"{nouns[a]} {verbs[b]}") for a in nouns for b in verbs]
    for split in ("train", "dev"):
        rows = [{"clip": f"{split}{n}", "source": s, "target": t} for n, (s, t) in enumerate(pairs)]
        write_rows(tmp_path / f"{split}.jsonl", rows)
    (tmp_path / "vidmt.toml").write_text(
        '[corpus]\ntarget = "de"\ntrain = "train.jsonl"\ndev = "dev.jsonl"\n'
        '[translator]\nmodel = "best"\nsize = "small"\nstreams = []\nwidth = 64\nlayers = 1\n'
        "[training]\nsteps = 150\n"
    )
    first = pipeline_in(tmp_path).train().run
    # A run that starts from it keeps its vocabulary, whatever the settings say.
    further = [f"training.init_from={first}", "training.vocabulary=bpe", "training.steps=2"]
    for overrides in ([], further):
        (steps := pipeline_in(tmp_path, *overrides)).train()
        tensors = weights(tmp_path)
        assert torch.equal(tensors["source_embedding.weight"], tensors["target_embedding.weight"])
        assert [*steps.translations().all.values()] == [target for _, target in pairs]


def test_characters_have_no_joint_vocabulary(folder):
    plan = make_plan(pipeline_in(folder, "translator.model=best").inputs)
    assert (plan.spec.target, plan.spec.training.vocabulary) == ("zh", "bpe")
