"""Which of a source's files bear a clip's name.

A name is the end of a file's path, with or without its suffix: `a`, `a.mp4` or `folder/a`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from vidmt.pipeline.data.sources.checker import Candidate, Offer
from vidmt.pipeline.data.video.pictures import is_frame
from vidmt.pipeline.data.video.suffixes import is_picture, media_stem, video_stem
from vidmt.records import Clip
from vidmt.storage.locations import locate


def stems(clips: Iterable[Clip]) -> set[str]:
    """The stems of the files that may bear their names."""
    names = [name for clip in clips for name in (clip.id, clip.youtube_id, _path(clip)) if name]
    return {stem for name in names for stem in (_last(name), media_stem(name)) if stem}


def clips_among(files: Iterable[str]) -> list[str]:
    """The videos, and the pictures that are not the poster of one."""
    media = {file: stem for file in files if (stem := media_stem(file))}
    videos = {stem for file, stem in media.items() if video_stem(file)}
    return [file for file, stem in media.items() if video_stem(file) or stem not in videos]


class Listing:
    """Files and folders of frames, by stem. Each is kept under its path in the source."""

    def __init__(self) -> None:
        self._by_stem: dict[str, dict[str, Candidate]] = defaultdict(dict)

    @classmethod
    def of(cls, files: Iterable[str], clips: Iterable[Clip]) -> "Listing":
        """Holds only what may bear the name of one of these clips."""
        listing, wanted, folders = cls(), stems(clips), set()
        for file in files:
            if media_stem(file) in wanted:
                listing.add(file, Candidate(locate(file)))
            folder = file.rpartition("/")[0]
            if folder not in folders and _last(folder) in wanted and is_frame(file):
                folders.add(folder)
                listing._by_stem[_last(folder)][f"{folder}/"] = Candidate(locate(folder))
        return listing

    def add(self, name: str, candidate: Candidate) -> None:
        self._by_stem[media_stem(name) or ""][f"/{name}"] = candidate

    def paths(self) -> Iterator[Path]:
        return (each.path for same in self._by_stem.values() for each in same.values())

    def named(self, clip: Clip) -> list[Candidate]:
        """The clip's videos, and what else the corpus asks for by a suffix or a path."""
        is_kind = is_picture if is_picture(clip.id) else video_stem
        own = [each for name, each in self._bearing(clip.id).items() if is_kind(name)]
        whole = [each for name, each in self._bearing(clip.youtube_id).items() if video_stem(name)]
        whole += [
            each
            for name, each in self._bearing(_path(clip)).items()
            if not is_picture(name) or is_picture(clip.location or "")
        ]
        return own + [each._replace(named_as_whole=True) for each in whole]

    def pictures(self, clip: Clip) -> list[Candidate]:
        """What serves a clip that has no video: a folder of frames, or else one picture."""
        if self.named(clip) or (clip.location and video_stem(clip.location)):
            return []
        own = self._bearing(clip.id)
        folders = [each for name, each in own.items() if name.endswith("/")]
        # Beside a clip that has times, a picture can only be a poster.
        return folders or ([*own.values()] if clip.end is None else [])

    def offers(self, clips: Iterable[Clip]) -> Iterator[Offer]:
        return ((clip, self.named(clip)) for clip in clips)

    def _bearing(self, name: str | None) -> dict[str, Candidate]:
        if not name:
            return {}
        ending = f"/{name.removeprefix('./').strip('/')}"
        found = self._without_suffix(ending)
        if found or not media_stem(name):
            return found
        # A file that was converted keeps its place, but a video is never swapped for a picture.
        alike = self._without_suffix(ending.rpartition(".")[0])
        exact = {
            path: each for path, each in alike.items() if path.lower().endswith(ending.lower())
        }
        return exact or {p: each for p, each in alike.items() if is_picture(p) == is_picture(name)}

    def _without_suffix(self, ending: str) -> dict[str, Candidate]:
        return {
            path: each
            for path, each in self._by_stem.get(_last(ending), {}).items()
            if (path[:-1] if path.endswith("/") else path.rpartition(".")[0]).endswith(ending)
        }


def _path(clip: Clip) -> str | None:
    """A relative path that the corpus gives, which may start from one of the sources."""
    location = clip.location or ""
    return None if location.startswith("/") or "://" in location else clip.location


def _last(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]
