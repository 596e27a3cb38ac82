"""Sheets for the papers' human evaluations. Which system wrote what stays in the workspace."""

import random
from pathlib import Path

from vidmt.errors import VidmtError, unknown
from vidmt.pipeline.data.delimited import write_delimited
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.data.network import is_url
from vidmt.pipeline.translation.evaluate.step import evaluate
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Clip, Sentence, identities, short_hash
from vidmt.redaction import public_url
from vidmt.results import Result
from vidmt.storage.files import write_json
from vidmt.storage.ledger import Download
from vidmt.storage.run import Run

FORMAT = 1
COLUMNS = {
    "ab": ["A", "B", "better (A, B or tie)"],
    "post-edit": ["translation", "edited (empty if it is right)"],
    "translate": ["translation", "edited (after watching; empty if it is right)"],
}


class Sheet(Result):
    sheet: str
    kind: str
    items: int


def write_sheet(
    inputs: Inputs, file: Path, kind: str, count: int, names: list[str], seed: int = 0
) -> Sheet:
    """`names` are runs; by default the latest, and for "ab" its twin."""
    if kind not in COLUMNS:
        raise unknown("kind of sheet", kind, COLUMNS)
    if file.exists():
        raise VidmtError(f"{file} already exists, and may hold someone's work")
    if file.suffix.lower() not in (".csv", ".tsv"):
        raise VidmtError(f"{file}: a sheet ends in .csv or .tsv")
    workspace, split, draw = inputs.workspace, inputs.default_split, random.Random(seed)
    runs = _systems(workspace, kind, names)
    systems = {run.name: evaluate(inputs, run).translations.all for run in runs}
    with workspace.ledger(create=False) as ledger:
        downloads = ledger.downloads()
    corpus = inputs.corpus
    links = {
        name: _link(workspace, corpus.clips[name], downloads.get(name), name in corpus.private_urls)
        for name in corpus.splits[split].clips
    }
    watchable = [each for each in corpus.splits[split].sentences if links.get(each.clip)]
    if not watchable:
        raise VidmtError(f"no clip of {split} has a video that a reviewer could watch")
    chosen: list[Sentence] = draw.sample(watchable, min(count, len(watchable)))
    sheet = short_hash([kind, systems, identities(chosen), seed], 8)
    rows: list[list[str]] = [["item", "video", "source", *COLUMNS[kind], "notes"]]
    items = {}
    for number, sentence in enumerate(chosen, start=1):
        item, order = f"item-{sheet}-{number}", draw.sample([*systems], len(systems))
        items[item] = {"sentence": sentence.id, "systems": order, "reference": sentence.target}
        row = [
            item,
            links[sentence.clip],
            sentence.source,
            *(systems[n][sentence.id] for n in order),
        ]
        rows.append(row + [""] * (len(rows[0]) - len(row)))
    key = {"vidmt_format": FORMAT, "kind": kind, "systems": [*systems], "items": items}
    write_json(workspace.reviews / f"{sheet}.json", key, indent=1)
    write_delimited(file, rows)
    return Sheet(sheet=str(file), kind=kind, items=len(items))


def _systems(workspace: Workspace, kind: str, names: list[str]) -> list[Run]:
    wanted = {"ab": 2, "post-edit": 1, "translate": 0}[kind]
    runs = [workspace.runs.find(name) for name in names]
    if wanted and not runs:
        runs.append(workspace.runs.find())
    if len(runs) == 1 and wanted == 2:
        if not (twin := runs[0].twin):
            raise VidmtError(
                f"a sheet of kind 'ab' takes 2 different runs, and {runs[0].name} has no twin; "
                "name each with --run, or let `vidmt run` train the twin"
            )
        runs.append(twin)
    if len({run.name for run in runs}) != wanted or len(runs) != wanted:
        raise VidmtError(
            f"a sheet of kind '{kind}' takes {wanted} different runs; name each with --run"
        )
    return runs


def _link(workspace: Workspace, clip: Clip, download: Download | None, private: bool) -> str:
    """An address that others can open without a secret if there is one, else the local file."""
    if clip.youtube_id and not (download and download.source == "youtube" and download.reason):
        page = workspace.config.videos.youtube_url.replace("{id}", clip.youtube_id)
        if public_url(page) == page:
            return f"{page}{'&' if '?' in page else '?'}t={clip.start:g}"
    if is_url(clip.location or "") and not private:
        return f"{clip.location}#t={clip.start or 0:g}"
    if download and download.path:
        return f"{workspace.video_path(download.path).as_uri()}#t={download.start:g}"
    return ""
