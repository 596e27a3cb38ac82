"""Keeping a large corpus as it was last read, for as long as its files and settings stay the same.

The training sentences are left out. Only training needs them, and it reads them from their file.
"""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from hashlib import sha256
from importlib.metadata import version
from itertools import repeat
from operator import and_
from pathlib import Path
from typing import Any, NamedTuple

from vidmt.pipeline import folders
from vidmt.pipeline.data.corpus.aligned import AlignedPaths
from vidmt.pipeline.data.corpus.corpus import Corpus
from vidmt.pipeline.data.corpus.files import SplitFiles
from vidmt.pipeline.data.corpus.films import film_files
from vidmt.pipeline.data.corpus.locations import is_as_seen
from vidmt.pipeline.data.corpus.split import Split
from vidmt.pipeline.workspace import Workspace
from vidmt.records import SPLITS, Clip, Sentence, short_hash
from vidmt.storage.files import replacing

FORMAT = 2  # raise it when a change to a reader gives another corpus from the same files
MIN_SENTENCES = 20_000  # fewer are read in a moment
# Some disks date files to the second, so a file this new could change again and keep its dates.
MIN_AGE_SECONDS = 2.0
MAX_FILES = 4  # one for each setting of [corpus] that is in use


class Reading(NamedTuple):
    """A corpus, with what else its reading found."""

    corpus: Corpus
    # What the `Locator` saw, which decided the clips' locations.
    paths: dict[str, bool]
    folders: dict[str, str]
    warning: str | None


class CorpusCache:
    """Make it before `files` are read, so that a change to them meanwhile is noticed."""

    def __init__(self, workspace: Workspace, files: dict[str, SplitFiles]) -> None:
        self._root, self._time = workspace.root, time.time()
        # The splits' own settings may be signed URLs, so their files stand for them.
        settings = workspace.config.corpus.model_dump(exclude={*SPLITS, "sets"})
        given = json.dumps(files, default=workspace.portable)
        self._name = f"{short_hash([settings, given])}.cache"
        watched: list[Path] = []
        self._statuses = []
        with suppress(OSError):  # the reader says what is wrong
            watched = [file for each in files.values() for file in _watched(each)]
            self._statuses = [file.stat() for file in watched]
        stamps = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in self._statuses]
        names = [*map(str, [self._root, *watched])]
        self._key = short_hash([FORMAT, version("vidmt"), names, stamps], 32)

    def load(self, read_train: Callable[[str], list[Sentence]]) -> Reading | None:
        """`read_train` gives the training sentences that have a digest."""
        try:
            file = folders.CORPUS.find(self._root) / self._name
            header, _, body = file.read_bytes().partition(b"\n")
        except OSError:
            return None
        if header != self._header(body):
            return None
        saved = json.loads(body)
        if not is_as_seen(saved["paths"], saved["folders"]):
            return None
        return Reading(**saved | {"corpus": _decode(saved["corpus"], read_train)})

    def save(self, reading: Reading) -> None:
        """Nothing is lost if this fails, as it does in a read-only workspace."""
        corpus = reading.corpus
        if (
            corpus.private_urls
            or sum(map(len, corpus.splits.values())) < MIN_SENTENCES
            or any(self._time - each.st_ctime < MIN_AGE_SECONDS for each in self._statuses)
            or not os.access(self._root, os.W_OK)
        ):
            return
        saved = reading._asdict() | {"corpus": _encode(corpus)}
        body = json.dumps(saved, separators=(",", ":")).encode()
        mode = reduce(and_, (each.st_mode for each in self._statuses), 0o666) | 0o600
        with suppress(OSError):
            folder = folders.CORPUS.claim(self._root)
            with replacing(folder / self._name) as partial_file:
                partial_file.touch(mode)  # as private as the corpus
                partial_file.write_bytes(b"%s\n%s" % (self._header(body), body))
            for old in sorted(folder.glob(folders.CORPUS_FILE), key=os.path.getmtime)[:-MAX_FILES]:
                old.unlink()

    def _header(self, body: bytes) -> bytes:
        return f"{self._key} {sha256(body).hexdigest()}".encode()


def _watched(files: SplitFiles) -> list[Path]:
    if isinstance(files, AlignedPaths):
        return files.files
    return film_files(files) if files.is_dir() else [files]


def _encode(corpus: Corpus) -> dict[str, Any]:
    train = corpus.splits["train"]
    return {
        "clips": [*zip(*corpus.clips.values(), strict=True)],  # columns are quicker to decode
        "train": [train.clips, train.size, train.sample, train.digest],
        "others": {name: each.sentences for name, each in corpus.splits.items() if name != "train"},
        "overlap": corpus.overlap,
    }


def _decode(saved: dict[str, Any], read_train: Callable[[str], list[Sentence]]) -> Corpus:
    # `Clip._make` does the same at half the speed.
    clips = map(tuple.__new__, repeat(Clip), zip(*saved["clips"], strict=True))
    ids, size, sample, digest = saved["train"]
    train = Split(ids, size, _sentences(sample), digest, partial(read_train, digest))
    others = {name: Split.of(_sentences(rows)) for name, rows in saved["others"].items()}
    by_id = dict(zip(saved["clips"][0], clips, strict=True))
    return Corpus(by_id, {"train": train} | others, overlap=saved["overlap"])


def _sentences(rows: list[list[Any]]) -> list[Sentence]:
    return [Sentence._make((*row[:4], tuple(row[4]), row[5])) for row in rows]
