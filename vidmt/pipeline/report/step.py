"""The `report` step: gather what the page shows, and write it."""

from difflib import SequenceMatcher
from importlib.metadata import version
from pathlib import Path
from typing import Any

from vidmt.errors import VidmtError
from vidmt.pipeline.corpus.load import Corpus
from vidmt.pipeline.evaluate.bootstrap import Bootstrap, Estimate
from vidmt.pipeline.evaluate.comparison import compare
from vidmt.pipeline.study.tables import tabulate, text_of
from vidmt.pipeline.translate.stores import stores_for
from vidmt.pipeline.upkeep.status import status
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Sentence, short_hash
from vidmt.storage.files import read_json, write_bytes, write_json
from vidmt.storage.runs import Run
from vidmt.storage.store import FeatureStore, part_folders

MOST_CLIPS_WITHOUT_A_RUN = 500


def report(workspace: Workspace, corpus: Corpus, run: Run | None, split: str) -> dict[str, Any]:
    """Of an evaluated run; with none, of the features alone."""
    folder, coverage = workspace.report, status(workspace)
    del coverage["runs"]
    studies = {
        file.parent.name: read_json(file)["rows"]
        for file in sorted(workspace.studies.glob("*/results.json"))
    }
    evaluations = [read_json(each.evaluation(split)) for each in (run, run and run.twin) if each]
    parts = [
        part.name
        for name in workspace.store_names()
        for part in part_folders(workspace.stores / name)
    ]
    inputs = short_hash([version("vidmt"), coverage, studies, evaluations, parts])
    with workspace.exclusive("report"):
        summary, page = folder / "summary.json", folder / "index.html"
        if not (page.exists() and summary.exists() and read_json(summary)["inputs"] == inputs):
            stores = {
                name: workspace.store(each["store"]) for name, each in coverage["features"].items()
            }
            if run:
                content = _about_run(workspace, corpus.sentences[split], run, split, stores)
                content["evaluation"] = evaluations[0]["result"]
            else:
                content = _about_features(workspace, stores)
            _write_page(page, workspace, content | {"coverage": coverage}, studies)
            write_json(
                summary,
                {"inputs": inputs, "verdict": content["verdict"], "video": content.get("video")},
            )
    found = read_json(summary)
    return {"report": str(page), "verdict": found["verdict"], "video": found["video"]}


def _about_features(workspace: Workspace, stores: dict[str, FeatureStore]) -> dict[str, Any]:
    from vidmt.pipeline.report.clips import write_clips

    clips = sorted({clip for store in stores.values() for clip in store})
    if not clips:
        raise VidmtError(f"{workspace.root} has no features and no run to report on")
    shown = clips[:MOST_CLIPS_WITHOUT_A_RUN]
    write_clips(workspace, workspace.report, {clip: {} for clip in shown}, stores)
    return {
        "verdict": f"No verdict yet: {len(clips):,} clips have features, but nothing is trained.",
        "rows": [{"id": clip, "clip": clip, "file": short_hash(clip)} for clip in shown],
    }


def _about_run(
    workspace: Workspace,
    sentences: list[Sentence],
    run: Run,
    split: str,
    stores: dict[str, FeatureStore],
) -> dict[str, Any]:
    from vidmt.models.hardware import choose_device
    from vidmt.pipeline.report.attention import attention_maps
    from vidmt.pipeline.report.clips import write_clips
    from vidmt.pipeline.translate.system import System

    own, twin, translations = stores_for(workspace, run), run.twin, run.translations(split)
    system = System.trained(run, choose_device(workspace.config.device))
    details: dict[str, dict[str, Any]] = {each.clip: {} for each in sentences}
    for sentence, attention in attention_maps(run, system, sentences, translations["all"], own):
        details[sentence.clip][sentence.id] = attention
    write_clips(workspace, workspace.report, details, stores | own)
    video = compare(sentences, split, [run], [twin] if twin else []) if own else None
    outputs = translations | {"text_only": twin.translations(split)["all"] if twin else {}}
    return {
        "verdict": video["verdict"] if video else "No verdict: this run reads no video.",
        "video": video,
        "intervals": _intervals(run, sentences, translations) | (video or {}).get("bleu", {}),
        "run": run,
        "histories": {
            name: each.outcome["history"]
            for name, each in {"this run": run, "text-only twin": twin}.items()
            if each
        },
        "rows": [_row(each, outputs) for each in sentences],
    }


def _intervals(
    run: Run, sentences: list[Sentence], translations: dict[str, dict[str, str]]
) -> dict[str, dict[str, float]]:
    scored = [each for each in sentences if each.target]
    bare = [each for each in scored if each.id not in translations["withheld_video"]]
    return {
        name: Estimate.of(
            Bootstrap(group, run.config.corpus.target).bleu(translations["all"])
        )._asdict()
        for name, group in {"all": scored, "missing_video": bare}.items()
        if group
    }


def _row(sentence: Sentence, outputs: dict[str, dict[str, str]]) -> dict[str, Any]:
    texts = {name: each[sentence.id] for name, each in outputs.items() if sentence.id in each}
    likeness = SequenceMatcher(
        None, texts["all"], texts.get("withheld_video", texts["all"])
    ).ratio()
    return (
        sentence._asdict()
        | texts
        | {"file": short_hash(sentence.clip), "change": round(1 - likeness, 2)}
    )


def _write_page(
    page: Path, workspace: Workspace, content: dict[str, Any], studies: dict[str, list[Any]]
) -> None:
    from jinja2 import Environment, PackageLoader

    from vidmt.pipeline.report.plots import learning_curves, masking_plot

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
