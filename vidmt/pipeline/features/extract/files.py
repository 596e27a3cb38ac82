"""Taking in video files that no corpus names: `vidmt extract PATH...`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from vidmt.errors import VidmtError, some
from vidmt.pipeline.data.corpus.rows import check_clip_id
from vidmt.pipeline.data.listing import files_under
from vidmt.pipeline.data.sources.base import Fetching
from vidmt.pipeline.data.sources.checker import Candidate, request
from vidmt.pipeline.data.sources.fetch import start_fetching
from vidmt.pipeline.data.sources.names import clips_among
from vidmt.pipeline.data.video.suffixes import is_picture
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log
from vidmt.records import LOOSE, Clip, Segment
from vidmt.storage.ledger import Download, State


def find_videos(workspace: Workspace, paths: Iterable[Path]) -> dict[str, Path]:
    """By clip id, which is the file's stem."""
    files = [file for path in paths for file in _media_in(workspace, path)]
    no_posters = {*clips_among(map(str, files))}
    videos: dict[str, Path] = {}
    for file in files:
        if is_picture(file.name) and str(file) not in no_posters:
            continue
        check_clip_id(file.stem, str(file))
        first = videos.setdefault(file.stem, file.parent.resolve() / file.name)
        if first != file.parent.resolve() / file.name and not first.samefile(file):
            raise VidmtError(f"{first} and {file} would both be clip '{file.stem}'; rename one")
    return videos


def _media_in(workspace: Workspace, path: Path) -> list[Path]:
    if not path.exists():
        raise VidmtError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    if not (files := clips_among(files_under(path, workspace.downloads))):
        raise VidmtError(f"{path} holds no videos or pictures")
    return [*map(Path, files)]


def add_videos(workspace: Workspace, videos: Mapping[str, Path]) -> list[Clip]:
    """Check the files and enter them in the ledger; give the clips of those that are valid."""
    return add_segments(workspace, {name: Segment(str(path)) for name, path in videos.items()})


def add_segments(workspace: Workspace, segments: Mapping[str, Segment]) -> list[Clip]:
    """As `add_videos`. A segment with an end is those seconds of its file."""
    videos = {name: Path(segment.path) for name, segment in segments.items()}
    with (
        workspace.exclusive("features"),
        workspace.ledger() as ledger,
        start_fetching(workspace, ledger) as fetching,
    ):
        known = ledger.clips()
        clips = {name: known.get(name) or _clip(name, each) for name, each in segments.items()}
        failures = {
            name: f"{path}: the clip '{name}' is a video, and this would be its poster"
            for name, path in videos.items()
            if is_picture(path.name) and fetching.had_video(clips[name])
        }
        offers = [
            (clips[name], [Candidate(path, named_as_whole=segments[name].end is not None)])
            for name, path in videos.items()
            if name not in failures and not _unchanged(fetching, clips[name], path)
        ]
        outcomes = list(fetching.choose_all(LOOSE, offers))
        for outcome in outcomes:
            _refuse_if_taken(fetching, clips[outcome.clip], outcome, videos[outcome.clip])
        ledger.add_clips(clips.values())
        fetching.record(_with_source(fetching, outcome) for outcome in outcomes)
    failures |= {each.clip: each.message or "" for each in outcomes if each.state != State.DONE}
    # A film that is too short fails for each of its last cues: the first says it all.
    first: dict[Path, str] = {}
    for name in filter(failures.__contains__, clips):
        first.setdefault(videos[name], failures[name])
    if len(failures) == len(clips):
        raise VidmtError(some([*first.values()], separator="\n"))
    for message in first.values():
        log.warning(f"Passing over {message}")
    return [clip for name, clip in clips.items() if name not in failures]


def _clip(name: str, segment: Segment) -> Clip:
    return Clip(name, LOOSE, None if segment.end is None else segment.start, segment.end)


def _unchanged(fetching: Fetching, clip: Clip, path: Path) -> bool:
    earlier = fetching.earlier.get(clip.id, Download(clip.id, State.PENDING))
    stamp = fetching.checker.stamp(str(path))
    now = (State.DONE, fetching.workspace.portable(path), stamp, request(clip))
    return (earlier.state, earlier.path, earlier.stamp, earlier.request) == now


def _refuse_if_taken(fetching: Fetching, clip: Clip, outcome: Download, path: Path) -> None:
    """A file may be replaced in its folder, or moved; another video may not take over its id."""
    workspace, earlier = fetching.workspace, fetching.earlier.get(clip.id)
    if earlier and earlier.digest and earlier.digest == outcome.digest:
        return
    if earlier and earlier.path:
        holder = workspace.path(earlier.path)
        if holder != path and (holder.parent != path.parent or holder.exists()):
            raise VidmtError(f"{path}: the clip id '{clip.id}' is taken by {holder}; rename one")
    elif clip.split != LOOSE:
        named = [*workspace.config.videos.sources, *filter(None, [clip.location])]
        if named and not any(path.is_relative_to(workspace.path(n).resolve()) for n in named):
            raise VidmtError(
                f"{path}: '{clip.id}' is a clip of the corpus, whose video the settings look for "
                "elsewhere; rename the file, or add its folder to videos.sources"
            )


def _with_source(fetching: Fetching, outcome: Download) -> Download:
    """A copy of a video that a source gave still counts as that source's."""
    earlier = fetching.earlier.get(outcome.clip)
    same = earlier and earlier.digest and earlier.digest == outcome.digest
    return outcome._replace(source=earlier.source) if earlier and same else outcome
