"""A table of a workspace's runs, with the settings in which they differ."""

from datetime import datetime

from pydantic import JsonValue

from vidmt.results import Result
from vidmt.run_spec import RunSpec
from vidmt.storage.files import read_json
from vidmt.storage.run import Run
from vidmt.storage.runs import Runs


class RunSummary(Result):
    """One run of a workspace.

    Attributes:
        names: Those that `train --name` gave it.
        default: Whether commands use it when they are given no `--run`.
        twin: The name of its text-only twin.
        date: When it finished, or started if it has not.
        dev_bleu: The greedy BLEU of the weights that training kept.
        test_bleu: From `evaluate`, on the whole test split.
        settings: Its values of the settings in which the workspace's runs differ.
    """

    run: str
    names: list[str]
    finished: bool
    default: bool
    twin: str | None
    date: datetime
    steps: int | None
    dev_bleu: float | None
    test_bleu: float | None
    settings: dict[str, JsonValue]


def summarize_runs(runs: Runs) -> list[RunSummary]:
    """Oldest first."""
    found, default = sorted(runs.all(), key=lambda run: run.modified), runs.default
    settings = [_settings(run.spec) for run in found]
    # A setting that only some of the models have does not count as differing.
    differing = {
        key
        for own in settings
        for key in own
        if any(other.get(key, own[key]) != own[key] for other in settings)
    }
    return [
        RunSummary(
            run=run.name,
            names=run.aliases,
            finished=run.finished,
            default=run == default,
            twin=twin.name if (twin := run.twin) else None,
            date=datetime.fromtimestamp(int(run.modified)).astimezone(),
            steps=run.outcome.step if run.finished else None,
            dev_bleu=round(run.outcome.best_bleu, 2)
            if run.finished and run.outcome.history
            else None,
            test_bleu=_test_bleu(run),
            settings={key: value for key, value in own.items() if key in differing},
        )
        for run, own in zip(found, settings, strict=True)
    ]


def _settings(spec: RunSpec) -> dict[str, JsonValue]:
    """Apart from the model and its streams, which the run's name shows."""
    sections: dict[str, dict[str, JsonValue]] = {
        "corpus": {"source": spec.source, "target": spec.target},
        "translator": spec.model_settings | {"mask": spec.mask},
        "training": spec.training.model_dump(mode="json"),
        **{f"features.{name}": recipe.to_json() for name, recipe in spec.recipes.items()},
    }
    flat = {
        f"{name}.{key}": value for name, table in sections.items() for key, value in table.items()
    }
    digests: dict[str, JsonValue] = {"sentences": spec.data[:6]}
    if spec.video and spec.recipes:
        digests[f"{'+'.join(spec.recipes)} clips"] = spec.video.features[:6]
    if spec.code:
        digests["code"] = spec.code[:6]
    return flat | digests


def _test_bleu(run: Run) -> float | None:
    file = run.evaluation("test")
    scores = read_json(file)["result"]["all"] if file.exists() else None
    return scores["bleu"] if scores else None
