"""Taking the wanted clips out of tar and zip archives, in one pass and without unpacking them."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from vidmt.pipeline.data.sources.base import Fetching
from vidmt.pipeline.data.sources.checker import Candidate, stamp
from vidmt.pipeline.data.sources.names import Listing, stems
from vidmt.pipeline.data.video.suffixes import is_picture, media_stem
from vidmt.progress import log
from vidmt.records import Clip
from vidmt.storage.files import replacing
from vidmt.storage.ledger import Download, State
from vidmt.storage.locations import is_remote

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_MEMBER_BYTES = 16 * 2**30
# zipfile raises RuntimeError for a password.
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


class Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], Any]


def archives_among(files: list[str]) -> list[str]:
    return [f for f in files if f.lower().endswith(ARCHIVE_SUFFIXES) and not is_remote(f)]


def tar_members(file: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=file, mode="r|*") as archive:
        for entry in archive:
            if entry.isfile():  # never a link, which could point anywhere
                yield Member(entry.name, entry.size, partial(archive.extractfile, entry))


def _local_members(path: Path) -> Iterator[Member]:
    if path.suffix.lower() != ".zip":
        with path.open("rb") as file:
            yield from tar_members(file)
        return
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            yield Member(entry.filename, entry.file_size, partial(archive.open, entry))


def from_local_archive(
    fetching: Fetching,
    source: str,
    path: Path,
    clips: list[Clip],
    needed: list[Clip],
    videos_only: Container[str] = (),
) -> Iterator[Download]:
    """Take `clips` from an archive that is new, or that is known to hold one of `needed`."""
    archive = Archive(fetching, source, str(path), version=stamp(path) or "")
    if clips and archive.may_hold(needed):
        try:
            yield from archive.take(_local_members(path), clips, videos_only)
        except DAMAGE as error:
            log.warning(f"{path} is damaged, so clips past the damage are not found: {error}")


class Archive:
    """What an archive holds is remembered, so that it is read again only for a clip in it."""

    def __init__(self, fetching: Fetching, source: str, name: str, version: str = "") -> None:
        self._fetching, self._source, self._name = fetching, source, name
        self._key = f"{name} {version}"

    def may_hold(self, clips: list[Clip]) -> bool:
        afresh = self._fetching.retry and clips
        members = None if afresh else self._fetching.ledger.archive_members(self._key)
        return members is None or not stems(clips).isdisjoint(members)

    def take(
        self, members: Iterator[Member], clips: list[Clip], videos_only: Container[str] = ()
    ) -> Iterator[Download]:
        """If the archive breaks off, what came before is yielded and then the error is raised.

        The clips in `videos_only` take no picture.
        """
        stills = {c for c in clips if not (c.id in videos_only or self._fetching.had_video(c))}
        videos, pictures, held = stems(clips), stems(stills), set()
        copies, broken = Listing(), None
        try:
            for member in members:
                if stem := media_stem(member.name):
                    held.add(stem)
                    if stem in (pictures if is_picture(member.name) else videos):
                        self._copy(stem, member, copies)
        except OSError:
            raise  # a full disk, not a fault of the archive
        except Exception as error:
            broken = error
        offers = {
            clip.id: (clip, copies.named(clip) or (copies.pictures(clip) if clip in stills else []))
            for clip in clips
        }
        used = {each.path for each in self._fetching.earlier.values() if each.state == State.DONE}
        for outcome in self._fetching.choose_all(self._source, offers.values()):
            used.add(outcome.path)
            if outcome.state == State.MISSING:
                held -= stems([offers[outcome.clip][0]])
            yield outcome
        for copy in copies.paths():
            if self._fetching.workspace.portable(copy) not in used:
                copy.unlink(missing_ok=True)
        if broken:
            raise broken
        self._fetching.ledger.record_archive(self._key, sorted(held))

    def _copy(self, stem: str, member: Member, copies: Listing) -> None:
        label = f"{member.name} in {self._name}"
        if member.size > MAX_MEMBER_BYTES:
            log.warning(f"Passing over {label}: it is over the limit of 16 GiB.")
            return
        path = self._fetching.download_path(stem, label, PurePosixPath(member.name).suffix)
        with (
            member.open() as content,
            replacing(path) as partial_path,
            partial_path.open("wb") as out,
        ):
            shutil.copyfileobj(content, out)
        copies.add(member.name, Candidate(path, label=label))
