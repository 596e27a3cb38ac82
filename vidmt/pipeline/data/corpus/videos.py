"""Which video a clip is cut from, and setting whole videos aside as `dev`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from os.path import normpath

from vidmt.records import Clip, short_hash

DEV_SHARE = 0.04
MAX_DEV_CLIPS = 1000
YOUTUBE_LINK = re.compile(
    r"https?://(?:[\w-]+\.)*(?:youtu\.be/|youtube(?:-nocookie)?\.com/"
    r"(?:watch\?(?:.*&)?v=|shorts/|embed/|live/))([\w-]{11})",
    re.I,
)


def source_video(clip: Clip) -> str:
    """A YouTube id, a file or a URL; for a clip that names none of these, its own id."""
    if clip.youtube_id or not clip.location:
        return clip.youtube_id or clip.id
    link = YOUTUBE_LINK.match(clip.location)
    return link[1] if link else normpath(clip.location)


def by_source_video(
    clips: Iterable[Clip], given: Mapping[str, str] | None = None
) -> dict[str, list[Clip]]:
    """`given` has the videos that the corpus itself names, by clip."""
    videos, given = defaultdict(list), given or {}
    for clip in clips:
        videos[given.get(clip.id) or source_video(clip)].append(clip)
    return videos


def choose_dev(clips: list[Clip], given: Mapping[str, str] | None = None) -> set[str]:
    """The clips of whole videos, or single clips if all come from one video.

    Clip ids decide, so neither the order of the file nor the place of the videos matters.
    """
    count = min(MAX_DEV_CLIPS, max(1, round(DEV_SHARE * len(clips))), len(clips) // 2)
    videos = [*by_source_video(clips, given).values()]
    if len(videos) == 1:
        videos = [[clip] for clip in clips]
    videos.sort(key=lambda video: short_hash(min(video).id))
    chosen: list[Clip] = []
    for video in videos:
        if len(chosen) >= count:
            break
        if len(chosen) + len(video) <= min(2 * count, len(clips) // 2):
            chosen += video
    if count and not chosen:  # every video is too long for that share
        chosen = min(videos, key=len)
    return {clip.id for clip in chosen}
