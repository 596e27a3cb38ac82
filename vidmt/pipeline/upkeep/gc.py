"""Reclaiming space: stores that nothing uses, and what many small refreshes leave behind."""

from pathlib import Path
from typing import Any

from vidmt.pipeline.workspace import Workspace
from vidmt.records import FEATURES, Recipe
from vidmt.storage.locations import remove_tree, size_of
from vidmt.storage.part_series import PARTS_PER_CORPUS
from vidmt.storage.store import METADATA, FeatureStore, Part, part_folders, stored_recipe
from vidmt.storage.store_writer import PartWriter

LEAST_CLIPS_PER_PART = 256
LEAST_LIVE_SHARE = 0.75  # below this, a part is mostly superseded rows


def collect_garbage(workspace: Workspace, remove: bool = False) -> dict[str, Any]:
    """Without `remove`, nothing changes."""
    with workspace.writing_features(), workspace.ledger(create=False) as ledger:
        folders = (workspace.stores / name for name in workspace.store_names())
        stores = [folder for folder in folders if (folder / METADATA).exists()]
        used = {*workspace.recipes_in_use(), *map(workspace.store_meant, FEATURES)}
        unused = {store.name: size_of(store) for store in stores if store.name not in used}
        compactable = {
            store.name: parts
            for store in stores
            if store.name in used and (parts := _wasteful_parts(workspace.store(store.name)))
        }
        if remove:
            for name in unused:
                ledger.forget_store(name)
                _remove(part_folders(workspace.stores / name), [workspace.stores / name])
            for name, parts in compactable.items():
                _compact(workspace.store(name), stored_recipe(workspace.stores / name), parts)
    counts = {name: len(parts) for name, parts in compactable.items()}
    return {"unused_stores": unused, "compactable_parts": counts, "removed": remove}


def _part_size(store: FeatureStore) -> int:
    return max(LEAST_CLIPS_PER_PART, len(store) // PARTS_PER_CORPUS)


def _wasteful_parts(store: FeatureStore) -> list[Path]:
    live = store.parts_in_use()
    published = [part for part in part_folders(store.folder) if (part / METADATA).exists()]
    clips = {part: Part(part).clips for part in published}
    stale = {part for part in published if len(live[part]) < LEAST_LIVE_SHARE * len(clips[part])}
    # A withdrawal can go only with all that it hides.
    withdrawn = {clip for part in published for clip, entry in clips[part].items() if entry is None}
    stale |= {part for part in published if not withdrawn.isdisjoint(clips[part])}
    small = {part for part in published if len(live[part]) < _part_size(store) // 2}
    return sorted(stale | small) if stale or len(small) > 1 else []


def _compact(store: FeatureStore, recipe: Recipe, parts: list[Path]) -> None:
    """The copies are published before anything is removed, oldest first: a kill loses nothing."""
    live = store.parts_in_use()
    by_arrays: dict[tuple[str, ...], list[str]] = {}
    for part in parts:
        by_arrays.setdefault(tuple(Part(part).arrays), []).extend(live[part])
    for clips in by_arrays.values():
        for start in range(0, len(clips), _part_size(store)):
            writer = PartWriter(store.folder, recipe)
            for clip in clips[start : start + _part_size(store)]:
                writer.append(store[clip])
                writer.end_clip(clip, store.entry(clip).digest)
            writer.seal().publish(store.folder)
    _remove(parts, parts)


def _remove(parts: list[Path], folders: list[Path]) -> None:
    """Indexes first, so that a half-removed folder shows no clip whose data is gone."""
    for part in parts:
        (part / METADATA).unlink(missing_ok=True)
    for folder in folders:
        remove_tree(folder)
