"""The parts of a store: their names, their indexes, and which part holds each clip.

A part is a Zarr group of arrays with the rows of many clips, and its attributes say which rows are
whose. Parts are numbered as they are published; a later one supersedes an earlier.
"""

import re
from pathlib import Path
from typing import NamedTuple

from vidmt.errors import DamagedData
from vidmt.records import short_hash
from vidmt.storage.files import read_json
from vidmt.storage.ledger import Expected
from vidmt.storage.locations import files_in, names_in, remove_files

METADATA = "zarr.json"
DAMAGED_INDEX = "zarr.json.damaged"
PART_NAME = re.compile(r"part-\d{8}-[0-9a-f]{8}")
UNPUBLISHED_NAME = re.compile(r"part-unpublished-[0-9a-f]{32}")
OWN_FILE = re.compile(r"(\w+/)?(zarr\.json(\.damaged)?|c(\.\d+)+|[\w.]*[0-9a-f]{32}\.partial)")


class Entry(NamedTuple):
    start: int
    stop: int
    checksum: int  # of the values; a valid shard in another's place fails it
    digest: str | None  # of the video or file that the rows came from


class Part:
    def __init__(self, folder: Path) -> None:
        self.folder, self.number = folder, part_number(folder)
        try:
            attributes = read_json(folder / METADATA)["attributes"]
            self.arrays: list[str] = attributes["arrays"]
            self.clips: dict[str, list | None] = attributes["clips"]  # None withdraws a clip
            self.label_names: list[str] | None = attributes.get("label_names")
            valid = attributes["checksum"] == short_hash([self.arrays, self.clips])
        except (LookupError, TypeError):
            valid = False
        if not valid:
            raise DamagedData(f"{folder / METADATA} is damaged: it fails its checksum")


def part_folders(store: Path, name: re.Pattern[str] = PART_NAME) -> list[Path]:
    """Oldest first, with or without their index."""
    return [store / each for each in names_in(store) if name.fullmatch(each)]


def part_number(part: Path) -> int:
    return int(part.name.split("-")[1])


def own_files(part: Path) -> list[str]:
    return [name for name in files_in(part) if OWN_FILE.fullmatch(name)]


def remove_parts(parts: list[Path]) -> None:
    """The indexes go first, so that a kill leaves no clip whose data is gone."""
    for part in parts:
        (part / METADATA).unlink(missing_ok=True)
    for part in parts:
        remove_files(part, own_files(part))


class Index:
    """The part that each clip is read from. It is None where the expected one is not there."""

    def __init__(self, store: Path, expected: Expected) -> None:
        self.parts: list[Part] = []
        self.damaged_parts: list[Path] = []
        for folder in part_folders(store):
            try:
                self.parts.append(Part(folder))
            except FileNotFoundError:
                continue  # it is being published, or its index is away
            except DamagedData:
                self.damaged_parts.append(folder)
        self.homes: dict[str, Part | None] = dict.fromkeys(expected.digests)
        homes, digests = self.homes, expected.digests
        for part in self.parts:
            for clip, entry in part.clips.items():
                if clip in digests and not (entry and entry[-1] == digests[clip]):
                    # Only a part after the expected one is news to the ledger. An earlier one is
                    # superseded even if its successor is lost, and 0.2 could give two one number.
                    home = homes.get(clip, part)
                    if home is None or (home is not part and home.number == part.number):
                        continue
                if entry:
                    homes[clip] = part
                else:
                    homes.pop(clip, None)
        for clip in expected.withdrawn:
            homes.pop(clip, None)
