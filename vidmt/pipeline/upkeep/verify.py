"""Finding lost or damaged data, and queueing just those clips again."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from vidmt.errors import DamagedData
from vidmt.pipeline.publisher import Publisher
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import progress_bar
from vidmt.records import Reason, Recipe
from vidmt.storage.files import short_digest
from vidmt.storage.ledger import Download, Extraction, Ledger, State
from vidmt.storage.locations import remove_tree
from vidmt.storage.store import METADATA, part_folders, stored_recipe
from vidmt.storage.store_writer import write_store_metadata


class Problem(NamedTuple):
    where: str  # a store's name, or "downloads"
    clip: str | None
    message: str


def verify(workspace: Workspace, repair: bool = False) -> dict[str, Any]:
    """Reads every stored clip and every download back."""
    with ExitStack() as held, workspace.ledger(create=False) as ledger:
        if repair:
            held.enter_context(workspace.exclusive("downloads"))
            held.enter_context(workspace.writing_features())
        recorded = {name for (name,) in ledger.query("SELECT DISTINCT store FROM extractions")}
        stores = sorted(recorded | {*workspace.store_names()})
        problems, checked = list(_check_downloads(workspace, ledger)), 0
        for name in stores:
            count, found = _check_store(workspace, name)
            checked += count
            problems += found
            if repair and found:
                _repair_store(workspace, ledger, name)
        if repair:
            ledger.record_downloads(
                Download(clip, State.PENDING, None, Reason.CORRUPT, message)
                for where, clip, message in problems
                if where == "downloads" and clip
            )
    return {
        "checked": checked,
        "problems": [each._asdict() for each in problems],
        "repaired": repair,
    }


def _check_downloads(workspace: Workspace, ledger: Ledger) -> Iterator[Problem]:
    """Only our own files: users may change theirs, and may delete any to save space."""
    for clip, video in ledger.downloads().items():
        path = workspace.path(video.path or "")
        ours = video.state == State.DONE and path.parent == workspace.downloads and path.exists()
        if ours and short_digest(path) not in (video.digest or ""):
            yield Problem("downloads", clip, f"{path} has changed since it was fetched")


def _check_store(workspace: Workspace, name: str) -> tuple[int, list[Problem]]:
    try:
        store = workspace.store(name)
    except DamagedData as error:
        return 0, [Problem(name, None, str(error))]
    problems = [
        Problem(name, None, f"{part / METADATA} is damaged") for part in store.damaged_parts
    ]
    if not (store.folder / METADATA).exists() and any(
        (part / METADATA).exists() for part in part_folders(store.folder)
    ):
        problems.append(Problem(name, None, f"{store.folder / METADATA} is lost"))
    with progress_bar(f"Verifying {name}", len(store)) as update:
        for clip in store:
            try:
                store[clip]
            except DamagedData as error:
                problems.append(Problem(name, clip, str(error)))
            update(advance=1)
    return len(store), problems


def _repair_store(workspace: Workspace, ledger: Ledger, name: str) -> None:
    """Withdraw the clips that cannot be read, so that `extract` or `import` makes them again."""
    folder = workspace.stores / name
    recipe = _recipe_of(workspace, folder)
    if recipe is None:
        if not folder.exists():
            ledger.forget_store(name)
        return
    write_store_metadata(folder, recipe)
    damaged = [each for each in _check_store(workspace, name)[1] if each.clip]
    Publisher(workspace, ledger).withdraw(recipe, (each.clip or "" for each in damaged))
    ledger.record_extractions(
        Extraction(name, clip or "", State.PENDING, Reason.CORRUPT, message)
        for _, clip, message in damaged
    )
    for part in workspace.store(name).damaged_parts:
        remove_tree(part)  # without its index nothing in it can be found


def _recipe_of(workspace: Workspace, store: Path) -> Recipe | None:
    try:
        return stored_recipe(store)
    except (DamagedData, FileNotFoundError):
        return workspace.recipes_in_use().get(store.name)
