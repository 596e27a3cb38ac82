"""The `report` step: gather what the page shows, and write it."""

from collections.abc import Callable
from difflib import SequenceMatcher
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from vidmt.errors import VidmtError
from vidmt.pipeline.analysis.bootstrap import Bootstrap, Estimate
from vidmt.pipeline.analysis.comparison import Comparison, compare
from vidmt.pipeline.analysis.study.results import StudyRow, read_studies
from vidmt.pipeline.analysis.study.tables import tabulate, text_of
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.features.coverage import measure_coverage
from vidmt.pipeline.translation.evaluate.result import EvaluatedRun
from vidmt.pipeline.translation.translate.compatibility import stores_for
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Sentence, short_hash
from vidmt.results import Result
from vidmt.storage.files import read_json, write_bytes, write_json
from vidmt.storage.store import FeatureStore, part_folders

MAX_CLIPS_WITHOUT_A_RUN = 500

Variables = dict[str, Any]  # of the page's template


class Report(Result):
    """A written report.

    Attributes:
        report: The path of its page.
        verdict: Whether the video helped, in a sentence.
        video: The evidence for that, if the run reads video.
    """

    report: str
    verdict: str
    video: Comparison | None


def report_features(workspace: Workspace) -> Report:
    """Of the features alone, before anything is trained."""
    folder = workspace.report
    return _report(workspace, folder, [], lambda stores: _about_features(workspace, folder, stores))


def report_run(inputs: Inputs, model: EvaluatedRun, twin: EvaluatedRun | None) -> Report:
    """The report of a subset, or of a trial with `--limit`, gets a folder of its own."""
    workspace, subset, limit = inputs.workspace, model.evaluation.subset, model.run.spec.limit
    folder = workspace.report
    if subset or limit:
        folder /= f"subset-{short_hash([model.evaluation.split, subset, limit], 8)}"
    shown = [[each.run.name, each.digest] for each in (model, twin) if each]
    return _report(
        workspace, folder, shown, lambda stores: _about_run(workspace, folder, model, twin, stores)
    )


def _report(
    workspace: Workspace,
    folder: Path,
    runs: list[list[str]],
    gather: Callable[[dict[str, FeatureStore]], Variables],
) -> Report:
    """The page is written again only if something that it shows has changed."""
    coverage, studies = measure_coverage(workspace), read_studies(workspace.studies)
    stores = (workspace.stores / name for name in workspace.store_names())
    parts = [part.name for store in stores for part in part_folders(store)]
    digest = short_hash(to_jsonable_python([version("vidmt"), coverage, studies, runs, parts]))
    with workspace.exclusive("report"):
        summary, page = folder / "summary.json", folder / "index.html"
        whole = page.exists() and summary.exists() and (folder / "clips").exists()
        if not (whole and read_json(summary)["inputs"] == digest):
            names = {name: each.store for name, each in coverage.features.items()}
            content = gather({name: workspace.store(store) for name, store in names.items()})
            _write_page(page, workspace, content | {"coverage": coverage}, studies)
            found = {"inputs": digest, "verdict": content["verdict"], "video": content.get("video")}
            write_json(summary, to_jsonable_python(found))
        return Report(report=str(page), **read_json(summary))


def _about_features(
    workspace: Workspace, folder: Path, stores: dict[str, FeatureStore]
) -> Variables:
    from vidmt.pipeline.analysis.report.clips import write_clips

    clips = sorted({clip for store in stores.values() for clip in store})
    if not clips:
        raise VidmtError(f"{workspace.root} has no features and no run to report on")
    shown = clips[:MAX_CLIPS_WITHOUT_A_RUN]
    write_clips(workspace, folder, {clip: {} for clip in shown}, stores)
    return {
        "verdict": f"No verdict yet: {len(clips):,} clips have features, but nothing is trained.",
        "rows": [{"id": clip, "clip": clip, "file": short_hash(clip)} for clip in shown],
    }


def _about_run(
    workspace: Workspace,
    folder: Path,
    model: EvaluatedRun,
    twin: EvaluatedRun | None,
    stores: dict[str, FeatureStore],
) -> Variables:
    from vidmt.models.hardware import choose_device
    from vidmt.pipeline.analysis.report.attention import attention_maps
    from vidmt.pipeline.analysis.report.clips import write_clips
    from vidmt.pipeline.translation.translate.system import System

    run, sentences, own = model.run, model.sentences, stores_for(workspace, model.run)
    system = System.trained(run, choose_device(workspace.config.device))
    details: dict[str, Variables] = {each.clip: {} for each in sentences}
    for sentence, attention in attention_maps(system, model, own):
        details[sentence.clip][sentence.id] = attention
    write_clips(workspace, folder, details, stores | own)
    video = compare(sentences, [model], [twin] if twin else []) if own else None
    outputs = vars(model.translations) | {"text_only": twin.translations.all if twin else {}}
    systems = {"this run": model, "text-only twin": twin}
    return {
        "verdict": video.verdict if video else "No verdict: this run reads no video.",
        "video": video,
        "intervals": _intervals(model) | ((video and video.bleu) or {}),
        "run": run,
        "evaluation": model.evaluation,
        "has_attention": any(details.values()),
        "histories": {name: each.run.outcome.history for name, each in systems.items() if each},
        "rows": [_row(each, outputs) for each in sentences],
    }


def _intervals(model: EvaluatedRun) -> dict[str, Estimate]:
    scored = [each for each in model.sentences if each.target]
    bare = [each for each in scored if each.id not in model.translations.withheld_video]
    return {
        name: Estimate.of(Bootstrap(group, model.run.spec.target).bleu(model.translations.all))
        for name, group in {"all": scored, "missing_video": bare}.items()
        if group
    }


def _row(sentence: Sentence, outputs: dict[str, dict[str, str]]) -> Variables:
    texts = {name: each[sentence.id] for name, each in outputs.items() if sentence.id in each}
    likeness = SequenceMatcher(
        None, texts["all"], texts.get("withheld_video", texts["all"])
    ).ratio()
    extras = {"file": short_hash(sentence.clip), "change": round(1 - likeness, 2)}
    fields = {name: getattr(sentence, name) for name in ("id", "clip", "source", "target")}
    others = {"other_targets": "\n".join(sentence.other_targets)} if sentence.other_targets else {}
    return fields | others | texts | extras


def _write_page(
    page: Path, workspace: Workspace, content: Variables, studies: dict[str, list[StudyRow]]
) -> None:
    from jinja2 import Environment, PackageLoader

    from vidmt.pipeline.analysis.report.plots import learning_curves, masking_plot

    environment = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["cell"] = text_of
    html = environment.get_template("page.html").render(
        content,
        title=workspace.root.name,
        root=f"{workspace.root}/",
        curves=learning_curves(content["histories"]) if "histories" in content else [],
        studies={name: (tabulate(rows), masking_plot(rows)) for name, rows in studies.items()},
    )
    write_bytes(page, html.encode())
