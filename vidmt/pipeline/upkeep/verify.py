"""Finding lost or damaged data, and queueing just those clips again.

A repair removes nothing and withdraws nothing, for the data may only be away. It notes the clips in
the ledger, which hides them until they can be read again or have been made anew.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from vidmt.errors import DamagedData
from vidmt.pipeline.features.publisher import Publisher
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import progress_bar
from vidmt.records import Reason, Recipe
from vidmt.storage.files import short_digest, write_bytes
from vidmt.storage.ledger import Download, Extraction, Ledger, State
from vidmt.storage.locks import SharedLock
from vidmt.storage.parts import DAMAGED_INDEX, METADATA, part_folders
from vidmt.storage.store import ADVICE, FeatureStore, stored_recipe
from vidmt.storage.store_writer import write_store_metadata


@dataclass(frozen=True)
class Problem:
    where: str  # a store's name, or "downloads"
    clip: str | None
    message: str


@dataclass(frozen=True)
class Verification:
    checked: int  # stored clips
    problems: list[Problem]
    repaired: bool


def verify(workspace: Workspace, repair: bool = False) -> Verification:
    """Read every stored clip and every download back. A queued clip is a problem until remade."""
    with ExitStack() as held, workspace.ledger(create=False) as ledger:
        if repair:
            # A folder that was moved away is not made again, which would keep it from moving back.
            held.enter_context(workspace.exclusive("downloads", claim=False))
            held.enter_context(workspace.writing_features(claim=False))
        problems, checked = list(_check_downloads(workspace, ledger)), 0
        if repair:
            ledger.record_downloads(
                Download(each.clip or "", State.PENDING, None, Reason.CORRUPT, each.message)
                for each in problems
            )
        for name in sorted(ledger.store_names() | {*workspace.store_names()}):
            problems += _check_description(workspace, name, repair)
            lock = SharedLock(workspace.readers_lock(name))
            try:
                store = workspace.load_store(name)
            except DamagedData:
                continue  # its description, which has just been reported
            store.lock = lock
            found = list(_check_clips(store))
            if repair:
                _repair(Publisher(workspace, ledger), store, found)
            checked += len(store) + len(store.queued)
            problems += found
    return Verification(checked, problems, repair)


def _check_downloads(workspace: Workspace, ledger: Ledger) -> Iterator[Problem]:
    """Only our own files are checked. Users may change theirs, and delete any to save space."""
    downloads = workspace.downloads
    for clip, video in ledger.downloads().items():
        path = workspace.path(video.path or "")
        ours = video.state == State.DONE and path.parent == downloads and path.exists()
        if ours and short_digest(path) not in (video.digest or ""):
            yield Problem("downloads", clip, f"{path} has changed since it was fetched")


def _check_description(workspace: Workspace, name: str, repair: bool) -> list[Problem]:
    folder = workspace.stores / name
    try:
        stored_recipe(folder)
        return []
    except FileNotFoundError:
        if not any((part / METADATA).exists() for part in part_folders(folder)):
            return []
        message = f"{folder / METADATA} is lost"
    except DamagedData as error:
        message = str(error)
    if repair and (recipe := _recipe_named(workspace, name)):
        write_store_metadata(folder, recipe)
    return [Problem(name, None, message)]


def _recipe_named(workspace: Workspace, name: str) -> Recipe | None:
    imported = Recipe(name.partition("-")[0], "imported")
    return imported if imported.name == name else workspace.recipes_in_use().get(name)


def _check_clips(store: FeatureStore) -> Iterator[Problem]:
    name = store.folder.name
    for part in store.damaged_parts:
        yield Problem(name, None, f"{part / METADATA} is damaged")
    for clip, message in sorted(store.queued.items()):
        yield Problem(name, clip, f"{message.removesuffix(ADVICE)}; it is queued to be made again")
    with progress_bar(f"Verifying {name}", len(store)) as update:
        for clip in store:
            if damage := store.damage(clip):
                yield Problem(name, clip, damage)
            update(advance=1)


def _repair(publisher: Publisher, store: FeatureStore, problems: list[Problem]) -> None:
    name, readable = store.folder.name, store.digests()
    digests = publisher.ledger.expected(name).digests | readable
    damaged = {each.clip: each.message for each in problems if each.clip}
    publisher.ledger.record_extractions(
        Extraction(name, clip, State.PENDING, Reason.CORRUPT, message, digests[clip])
        for clip, message in damaged.items()
        if clip in store
    )
    publisher.record_present(name, {c: each for c, each in readable.items() if c not in damaged})
    for part in store.damaged_parts:
        _set_index_aside(part)


def _set_index_aside(part: Path) -> None:
    """Zarr cannot open a store that has such an index. The arrays wait for a good copy of it."""
    write_bytes(part / DAMAGED_INDEX, (part / METADATA).read_bytes())
    (part / METADATA).unlink()
