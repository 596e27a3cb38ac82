"""Reclaiming space: compacting the stores, and removing those that the user names."""

import gc
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass

from vidmt.errors import VidmtError, some, unknown
from vidmt.pipeline.features.publisher import Publisher
from vidmt.pipeline.upkeep.compaction import copy_live_clips, wasteful_parts
from vidmt.pipeline.workspace import Workspace
from vidmt.records import FEATURES
from vidmt.storage.ledger import Ledger
from vidmt.storage.locations import remove_files, size_of
from vidmt.storage.locks import Busy, exclusive_lock, is_locked
from vidmt.storage.parts import METADATA, UNPUBLISHED_NAME, part_folders, remove_parts

BEING_READ = "another process is reading it"
INCOMPLETE = "some of its data is lost or away; see `vidmt verify`"


@dataclass(frozen=True)
class Collection:
    unused_stores: dict[str, int]  # bytes of each store that neither settings nor runs use
    compactable_parts: dict[str, int]
    removed: bool  # false if it was all only listed
    named_stores: list[str]  # those to remove
    skipped: dict[str, str]  # why a store is not compacted


def collect_garbage(
    workspace: Workspace, remove: bool = False, stores: Sequence[str] = (), force: bool = False
) -> Collection:
    """Remove the `stores` that are named and compact the rest. Without `remove`, nothing changes.

    A store that the settings or a run use takes `force`. One that is being read is never removed.
    """
    gc.collect()  # a store that this process has dropped may still hold its lock
    writing = workspace.writing_features(claim=False) if remove else nullcontext()
    with writing, workspace.ledger(create=False) as ledger:
        folder, users = workspace.stores, _users(workspace)
        present = [name for name in workspace.store_names() if (folder / name / METADATA).exists()]
        named = sorted({name.rstrip("/").removeprefix(f"{folder.name}/") for name in stores})
        for name in named:
            if name not in (known := {*workspace.store_names(), *ledger.store_names()}):
                raise unknown("store", name, known)
            if name in users and not force:
                raise VidmtError(
                    f"{name} is used by {some(users[name])}; --force removes it anyway"
                )
        unused = {name: size_of(folder / name) for name in present if name not in users}
        if remove:
            _remove_stores(workspace, ledger, named)
        compactable, skipped = {}, {}
        for name in (name for name in present if name not in named):
            outcome = _compact(Publisher(workspace, ledger), name, remove)
            if isinstance(outcome, str):
                skipped[name] = outcome
            elif outcome:
                compactable[name] = outcome
    return Collection(unused, compactable, remove, named, skipped)


def _users(workspace: Workspace) -> dict[str, list[str]]:
    """What uses each store. A `--set` adds to the settings that count, and hides none."""
    users = {
        name: ["the settings"]
        for settings in (workspace, Workspace.open(workspace.root))
        for feature in FEATURES
        for name in (settings.recipe(feature).name, settings.store_meant(feature))
    }
    for run in workspace.runs.all():
        for recipe in run.recipes.values():
            users.setdefault(recipe.name, []).append(f"the run {run.name}")
    return users


def _remove_stores(workspace: Workspace, ledger: Ledger, names: list[str]) -> None:
    with ExitStack() as held:
        for name in names:
            if (lock := workspace.readers_lock(name)).exists():
                try:
                    held.enter_context(exclusive_lock(lock))
                except Busy:
                    raise VidmtError(f"{name} is not removed: {BEING_READ}") from None
        for name in names:
            store = workspace.stores / name
            ledger.forget_store(name)
            remove_parts(part_folders(store) + part_folders(store, UNPUBLISHED_NAME))
    for name in names:  # NFS keeps a removed file for as long as it is open
        remove_files(workspace.stores / name, [METADATA])


def _compact(publisher: Publisher, name: str, remove: bool) -> int | str:
    """Give the number of parts to compact, or why the store must be left alone."""
    workspace = publisher.workspace
    store, lock = workspace.load_store(name), workspace.readers_lock(name)
    if not store.is_complete():
        return INCOMPLETE
    parts = wasteful_parts(store, recorded=name in publisher.ledger.store_names())
    if parts and is_locked(lock):
        return BEING_READ
    if parts and remove:
        copy_live_clips(publisher, store, parts)
        try:
            with exclusive_lock(lock):  # taken only now, so that no reader waits for the copying
                remove_parts(parts)
        except Busy:
            return BEING_READ
    return len(parts)
