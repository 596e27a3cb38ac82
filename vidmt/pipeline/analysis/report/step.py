"""The `report` step: write the page, unless it is whole and nothing that it shows has changed."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic_core import to_jsonable_python

from vidmt.pipeline.analysis.comparison import Comparison
from vidmt.pipeline.analysis.report.folder import ClipFolder
from vidmt.pipeline.analysis.study.results import read_studies
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.features.coverage import Coverage, measure_coverage
from vidmt.pipeline.translation.evaluate.result import EvaluatedRun
from vidmt.pipeline.workspace import Workspace
from vidmt.records import short_hash
from vidmt.results import Result
from vidmt.storage.files import read_json, write_bytes, write_json
from vidmt.storage.locations import is_remote
from vidmt.storage.store import part_folders

if TYPE_CHECKING:
    from vidmt.pipeline.analysis.report.page import Page

LAYOUT = 3  # raising it has the pages of earlier code written again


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

    def gather(clips: ClipFolder, coverage: Coverage) -> Page:
        from vidmt.pipeline.analysis.report.gather import about_features

        return about_features(workspace, clips, coverage)

    return _report(workspace, workspace.report, _videos(workspace), gather)


def report_run(inputs: Inputs, model: EvaluatedRun, twin: EvaluatedRun | None) -> Report:
    """The report of a subset, or of a trial with `--limit`, gets a folder of its own."""
    workspace, subset, limit = inputs.workspace, model.evaluation.subset, model.run.spec.limit
    folder = workspace.report
    if subset or limit:
        folder /= f"subset-{short_hash([model.evaluation.split, subset, limit], 8)}"

    def gather(clips: ClipFolder, coverage: Coverage) -> Page:
        from vidmt.pipeline.analysis.report.gather import about_run

        return about_run(workspace, clips, coverage, model, twin)

    runs = [[each.run.name, each.evaluation.split, each.digest] for each in (model, twin) if each]
    videos = _videos(workspace, {each.clip for each in model.sentences})
    return _report(workspace, folder, [runs, videos], gather)


def _videos(workspace: Workspace, clips: Collection[str] = ()) -> list[object]:
    """What each video holds, and whether it is at hand, since a disk may have been away."""
    with workspace.ledger(create=False) as ledger:
        videos = ledger.downloads_of(clips) if clips else [*ledger.downloads().values()]
    paths = {each.path: workspace.absolute(each.path) for each in videos if each.path}
    away = [key for key, path in paths.items() if not (is_remote(path) or os.access(path, os.R_OK))]
    return [[(each.clip, each.digest, each.reason) for each in videos], away]


def _report(
    workspace: Workspace,
    folder: Path,
    subject: object,
    gather: Callable[[ClipFolder, Coverage], Page],
) -> Report:
    """The old page keeps working until the new one has taken its place."""
    coverage, studies = measure_coverage(workspace), read_studies(workspace.studies)
    stores = (workspace.stores / name for name in workspace.store_names())
    parts = [part.name for store in stores for part in part_folders(store)]
    shown = [version("vidmt"), LAYOUT, coverage, studies, subject, parts]
    digest = short_hash(to_jsonable_python(shown))
    summary, index, clips = folder / "summary.json", folder / "index.html", ClipFolder(folder)
    with workspace.exclusive("report"):
        saved = read_json(summary) if index.exists() and summary.exists() else {}
        if saved.get("inputs") != digest or not clips.names().issuperset(saved["files"]):
            from vidmt.pipeline.analysis.report.page import render

            page = gather(clips, coverage)
            html = render(workspace.root.name, page, studies)
            summary.unlink(missing_ok=True)
            write_bytes(index, html.encode())
            clips.keep_only(page.written.files)
            found = {"verdict": page.verdict, "video": page.video, "files": page.written.files}
            saved = to_jsonable_python({"inputs": digest if page.written.final else None} | found)
            write_json(summary, saved)
        return Report(report=str(index), **saved)
