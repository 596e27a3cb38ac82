"""Merging a store's small parts, and dropping the rows that newer ones have superseded."""

from collections import defaultdict
from pathlib import Path

from vidmt.pipeline.features.publisher import Publisher
from vidmt.storage.part_series import PARTS_PER_CORPUS
from vidmt.storage.parts import own_files, part_folders
from vidmt.storage.store import FeatureStore, stored_recipe
from vidmt.storage.store_writer import PartWriter

MIN_CLIPS_PER_PART = 256
MIN_LIVE_SHARE = 0.75  # below this, a part is mostly superseded rows


def _part_size(store: FeatureStore) -> int:
    return max(MIN_CLIPS_PER_PART, len(store) // PARTS_PER_CORPUS)


def wasteful_parts(store: FeatureStore, recorded: bool) -> list[Path]:
    """The store must be complete.

    If its clips are `recorded` in the ledger too, a part without an index holds none of them.
    """
    live = store.parts_in_use()
    clips = {part.folder: part.clips for part in store.parts}
    stale = {part for part in clips if len(live[part]) < MIN_LIVE_SHARE * len(clips[part])}
    # A withdrawal can go only with all that it hides.
    withdrawn = {clip for each in clips.values() for clip, entry in each.items() if entry is None}
    stale |= {part for part in clips if not withdrawn.isdisjoint(clips[part])}
    small = {part for part in clips if len(live[part]) < _part_size(store) // 2}
    unindexed = {*part_folders(store.folder)} - {*clips} if recorded else set()
    remains = set(filter(own_files, unindexed))
    return sorted(remains | (stale | small if stale or len(small) > 1 else set()))


def copy_live_clips(publisher: Publisher, store: FeatureStore, parts: list[Path]) -> None:
    """Publish new parts with all that is still read from these, which can then be removed."""
    recipe, live, size = stored_recipe(store.folder), store.parts_in_use(), _part_size(store)
    publisher.remove_unpublished(recipe)
    by_arrays: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for part in store.parts:
        if part.folder in parts:
            by_arrays[tuple(part.arrays)] += live[part.folder]
    for clips in by_arrays.values():
        for start in range(0, len(clips), size):
            writer = PartWriter(store.folder, recipe)
            for clip in clips[start : start + size]:
                writer.append(store[clip])
                writer.end_clip(clip, store.entry(clip).digest)
            publisher.publish(writer.seal(store.label_names))
