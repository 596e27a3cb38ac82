"""Pinning the Hugging Face model that a run starts from, and finding it again. No torch."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from vidmt.errors import VidmtError
from vidmt.models.extractors.failures import describe
from vidmt.records import short_hash

COMMIT = re.compile(r"[0-9a-f]{40}")
DIGEST_PREFIX = "files-"  # of the revision of a folder
MODEL_SUFFIXES = (".json", ".safetensors", ".bin", ".model", ".spm", ".txt", ".jinja")


class Base(NamedTuple):
    """What `from_pretrained` takes: a folder, or a name on the Hub with a commit."""

    source: str
    commit: str | None = None


def pin(base: str, revision: str | None, root: Path) -> str:
    """The revision that `base` has today: a commit on the Hub, or a digest of a folder's files.

    Args:
        base: A name on the Hub, or a folder.
        revision: A branch, a tag or an earlier result of this function. None is the latest.
        root: The workspace, from which a relative folder starts.
    """
    folder = root / Path(base).expanduser()
    if revision and revision.startswith(DIGEST_PREFIX):
        return revision
    if revision and COMMIT.fullmatch(revision) and not folder.is_dir():
        return revision
    if folder.is_dir():
        if revision:
            raise VidmtError(f"translator.revision is for a model on the Hub, not for {folder}")
        return _digest(folder)
    from huggingface_hub import hf_hub_download

    with loading(base):
        # The cache keeps a file under its commit, and answers by itself when the Hub cannot.
        return Path(hf_hub_download(base, "config.json", revision=revision)).parent.name


def locate(base: str, revision: str, root: Path) -> Base:
    """Where to load a result of `pin` from. A folder whose files have changed is refused."""
    if not revision.startswith(DIGEST_PREFIX):
        return Base(base, revision)
    folder = root / Path(base).expanduser()
    if not folder.is_dir():
        raise VidmtError(f"the run needs its base, but there is no folder {folder}")
    if _digest(folder) != revision:
        raise VidmtError(f"the files in {folder} are no longer those that the run started from")
    return Base(str(folder))


@contextmanager
def loading(base: str) -> Iterator[None]:
    """The Hub's client and transformers have many errors of their own."""
    try:
        yield
    except VidmtError:
        raise
    except Exception as error:
        raise VidmtError(
            f"could not load {base}: {describe(error)}\n"
            "translator.base takes a model's name on the Hugging Face Hub, or its folder."
        ) from error


def _digest(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise VidmtError(f"{folder} has no config.json; give the folder of a whole model")
    files = [file for file in folder.iterdir() if file.suffix in MODEL_SUFFIXES and file.is_file()]
    digests = {file.name: _file_digest(file, file.stat().st_ctime_ns) for file in files}
    return DIGEST_PREFIX + short_hash(digests, 16)


@cache
def _file_digest(file: Path, changed: int) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
