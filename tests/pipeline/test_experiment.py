"""A run, its name, and its text-only twin."""

import numpy as np
import pytest
import torch

from tests.support.workspaces import pipeline_in, word_workspace, write_rows
from vidmt.errors import VidmtError
from vidmt.hyperparameters import TrainingConfig
from vidmt.models.catalogue import FROM_SCRATCH, translator_class
from vidmt.models.translators.presets import Preset
from vidmt.pipeline.features.importing import import_features
from vidmt.pipeline.translation.run_tensors import read_weights
from vidmt.pipeline.translation.train import loop
from vidmt.pipeline.translation.train.data import TrainingData
from vidmt.pipeline.translation.train.plan import make_plan
from vidmt.pipeline.translation.train.trainer import Trainer


@pytest.fixture
def folder(tmp_path):
    return word_workspace(tmp_path / "workspace")


def both(pipeline):
    result = pipeline.experiment()
    return [pipeline.workspace.runs.find(each.run) for each in (result.evaluate, result.twin)]


def spec_of(folder, *overrides):
    return make_plan(pipeline_in(folder, *overrides).inputs).spec


def test_with_full_size_objects_a_run_and_its_twin_get_the_same_sentences_at_every_step(
    folder, monkeypatch
):
    (files := folder / "large").mkdir()
    for clip in [f"train{n}" for n in range(50)] + ["dev0", "test0", "test1"]:
        np.save(files / clip, np.random.default_rng(0).random((1, 36, 1024), "f4"))
    pipeline = pipeline_in(
        folder,
        "features.objects.model=imported:large",
        "translator.model=best",
        "training.steps=14",
    )
    import_features(pipeline.workspace, "objects", files)

    ids, tokens = [], []

    class Watched(TrainingData):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            ids.append([[self.sentences[row].id for row in self.sampler[n]] for n in range(14)])

    def step(trainer, batch, *rates, original=Trainer.step):
        tokens.append([batch.source.tokens.tolist(), batch.target.tolist(), rates])
        return original(trainer, batch, *rates)

    monkeypatch.setattr(loop, "TrainingData", Watched)
    monkeypatch.setattr(Trainer, "step", step)
    run, twin = both(pipeline)

    assert ids[0] == ids[1]
    assert len({name.partition("&")[0] for name in ids[0][0]}) <= 7  # grouped by clip
    assert len(tokens) == 28
    assert tokens[:14] == tokens[14:]
    assert twin.spec == run.spec.without_video()
    assert [name for name, value in run.spec if value != getattr(twin.spec, name)] == ["video"]


@pytest.mark.parametrize(
    "budget",
    [
        ["training.minutes=0.02", "training.steps=900"],
        [
            "training.schedule=constant",
            "training.patience=2",
            "training.eval_steps=4",
            "training.steps=900",
        ],
    ],
)
def test_the_twin_stops_where_the_clock_or_early_stopping_stopped_the_run(folder, budget):
    pipeline = pipeline_in(folder, "translator.width=16", "search.beam=1", *budget)
    run, twin = both(pipeline)
    assert 900 > run.outcome.step == twin.outcome.step == pipeline.train().step
    assert [each.step for each in run.outcome.history] == [
        each.step for each in twin.outcome.history
    ]


@pytest.mark.parametrize("name", [name for name, each in FROM_SCRATCH.items() if each.streams])
def test_a_twin_is_the_run_that_one_gets_by_asking_for_no_video(folder, name):
    chosen = [f"translator.model={name}", "training.group_by_clip=false"]
    twin = spec_of(folder, *chosen).without_video()
    assert twin == spec_of(folder, *chosen, "translator.streams=[]")
    assert twin.name.startswith(f"{FROM_SCRATCH[name].text_model}-text-")


def test_every_field_is_a_setting_and_is_part_of_the_name(folder):
    model = {"width": 64, "layers": 2, "dropout": 0.3, "embedding": 32, "middle": "gru"}
    training = dict(  # noqa: C408
        steps=9, minutes=1, epochs=2, eval_steps=3, optimizer="adam", learning_rate=0.5,
        schedule="plateau", warmup=7, beta2=0.5, weight_decay=0.5, gradient_clip=5, averaging=0.5,
        label_smoothing=0.5, tailr_gamma=0.5, word_dropout=0.5, video_dropout=0.5, batch_size=3,
        group_by_clip=True, max_length=9, vocabulary="bpe", merges=9, min_count=9, seed=9,
        length_penalties=[0.5], precision="exact", processes=2, bpe_dropout=0.5,
    )  # fmt: skip
    assert TrainingConfig.model_fields.keys() - training.keys() == {"patience", "init_from"}
    changes = [{f"translator.{key}": value} for key, value in model.items()]
    changes += [{f"training.{key}": value} for key, value in training.items()]
    pipeline = pipeline_in(folder)
    names = {make_plan(pipeline.with_settings(each).inputs).spec.name for each in [{}, *changes]}
    assert len(names) == 1 + len(changes)
    # Spelling a default out changes nothing.
    assert spec_of(folder, "translator.width=256", "training.warmup=50") == spec_of(folder)

    small = pipeline.with_settings({"translator.layers": 2, "translator.width": 24})
    weights = read_weights(small.workspace.runs.find(small.train().run))
    assert weights["cells.1.recurrent.weight"].shape == (72, 24)


def test_changing_a_preset_in_code_makes_a_new_run(folder, monkeypatch):
    before, presets = spec_of(folder), translator_class("spatial-han").presets
    model, training = presets["small"]
    monkeypatch.setitem(presets, "small", Preset(model.model_copy(update={"layers": 2}), training))
    assert spec_of(folder).name != before.name


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("translator.layer=2", "did you mean 'translator.layers'"),
        ("translator.layers=0", "translator.layers = 0"),
        ("translator.heads=5", "multiple of 2 x heads"),
        ("training.warm_up=5", "did you mean 'training.warmup'"),
        ("training.init_from=nothing", "unknown run 'nothing'"),
    ],
)
def test_a_bad_field_is_refused_before_anything_is_written(folder, setting, cause):
    with pytest.raises(VidmtError, match=cause):
        pipeline_in(folder, "translator.model=best", setting).train()
    assert not [*folder.glob("runs/*/")]


def test_fine_tuning_starts_from_a_runs_weights_and_the_twin_from_its_twin(folder):
    parent, parents_twin = both(pipeline_in(folder, "translator.width=24", "search.beam=1"))
    write_rows(
        folder / "other.jsonl",
        [{"clip": f"train{n}", "source": "Some new bin.", "target": "新箱子。"} for n in range(20)],
    )
    chosen = [f"training.init_from={parent.name[-8:]}", "training.learning_rate=1e-9"]
    children = both(pipeline_in(folder, "corpus.train=other.jsonl", "search.beam=1", *chosen))
    for child, start in zip(children, (parent, parents_twin), strict=True):
        assert child.spec.training.init_from == start.name
        assert child.description.sizes == start.description.sizes
        torch.testing.assert_close(read_weights(child), read_weights(start))

    # Video can be added to a run that has learned the text.
    chosen[0] = f"training.init_from={parents_twin.name}"
    pipeline = pipeline_in(folder, "translator.streams=['motion']", *chosen)
    weights, start = (
        read_weights(pipeline.workspace.runs.find(pipeline.train().run)),
        read_weights(parents_twin),
    )
    assert weights.keys() > start.keys()
    torch.testing.assert_close({name: weights[name] for name in start}, start)

    for setting, cause in {"width=32": "do not fit", "model=best": "it is a spatial-han"}.items():
        with pytest.raises(VidmtError, match=cause):
            pipeline_in(folder, f"translator.{setting}", *chosen).train()
