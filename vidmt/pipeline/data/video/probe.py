"""A quick check that a file is a whole video: its packets are read, and one frame is decoded.

A picture is decoded, and so are the frames of a folder.
"""

from contextlib import suppress
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from vidmt.errors import ClipError
from vidmt.pipeline.data.video.clock import Clock
from vidmt.pipeline.data.video.colour import needs_tone_mapping
from vidmt.pipeline.data.video.container import check_duration, clip_errors, open_video
from vidmt.pipeline.data.video.local_copy import local_copy
from vidmt.pipeline.data.video.pictures import check_picture, frame_files, is_folder, naming
from vidmt.pipeline.data.video.seeking import packets_from
from vidmt.pipeline.data.video.suffixes import is_picture
from vidmt.pipeline.data.video.timeline import frames_on_screen
from vidmt.records import Reason, Segment, short_hash
from vidmt.storage.files import short_digest

SHORTFALL_SECONDS = 0.5  # by which a header may overstate the length
# Ends the digest of an HDR video, so that features stored before tone mapping are made again.
HDR_MARKER = "+hdr"
PICTURE_MARKER = "+picture"  # ends that of a picture, and of a folder of frames
CLEARLY_LATER_SECONDS = 2  # more than a stream's announced start differs from its first frame


class Probe(NamedTuple):
    seconds: float
    digest: str


@lru_cache(maxsize=64)  # one long video may supply many clips
def probe(path: str, stamp: str) -> Probe:
    with clip_errors():
        if is_picture(path):
            return Probe(0.0, check_picture(path) + PICTURE_MARKER)
        if is_folder(path):
            return Probe(0.0, short_hash([*map(_check, frame_files(path))], 16) + PICTURE_MARKER)
    with clip_errors(), local_copy(path) as file:
        marker = HDR_MARKER if is_hdr(file) else ""
        seconds = seconds_of(file)
        check_duration(seconds)
        return Probe(seconds, short_digest(Path(file)) + marker)


def _check(frame: str) -> str:
    with naming(frame), clip_errors():
        return check_picture(frame)


def seconds_of(file: str, enough: float = inf) -> float:
    """A local video's length by its timestamps; infinite if it is seen to last past `enough`."""
    if enough < inf:
        with open_video(file) as (container, stream), suppress(av.FFmpegError):
            clock = Clock.of(stream)
            later = (stream.start_time or 0) + int((enough + CLEARLY_LATER_SECONDS) * clock.second)
            stamps = (getattr(each, clock.field) for each in packets_from(container, stream, later))
            if any(stamp is not None and stamp >= later for stamp in stamps):
                return inf
    with open_video(file) as (container, stream):
        return _measure(container, stream)


def is_hdr(path: str) -> bool:
    """Whether the video is HDR or has a wide gamut, and so has `HDR_MARKER` in its digest.

    Only the first frames are decoded. A file that cannot be decoded raises `ClipError`.
    """
    with clip_errors(), local_copy(path) as file:
        # The frame is asked, because a container's tags can contradict the stream inside it.
        _, frame, _ = next(frames_on_screen(Segment(file), wanted=lambda start, end: True))
        return needs_tone_mapping(frame)


def _measure(container: InputContainer, stream: VideoStream) -> float:
    """The video's length by its packets, which must also bear out the header."""
    first, last, counted = inf, -inf, 0.0
    earliest, latest, broken = 0.0, 0.0, False  # over all streams
    frame_seconds = 1 / float(stream.guessed_rate or 25)
    clock = Clock.of(stream)
    for packet in container.demux():
        if not packet.size:
            continue
        if packet.stream is stream:
            clock.restamp(packet)
        tick, broken = float(packet.time_base), packet.is_corrupt
        times = [stamp * tick for stamp in (packet.pts, packet.dts) if stamp is not None]
        seconds = (packet.duration or 0) * tick or frame_seconds
        if times:
            earliest, latest = min(earliest, *times), max(latest, max(times) + seconds)
        if packet.stream is stream and not packet.is_discard:
            counted += seconds
            if times:
                first, last = min(first, times[0]), max(last, times[0] + seconds)
    announced = _announced_seconds(container, stream)
    if broken or latest - earliest < announced - SHORTFALL_SECONDS:
        raise ClipError(Reason.CORRUPT, f"the file is cut short after {latest:.1f} s")
    return last - first if last > first else counted


def _announced_seconds(container: InputContainer, stream: VideoStream) -> float:
    """Only where a header states it; other formats leave FFmpeg to guess."""
    if container.format.name == "avi":
        return stream.frames * float(stream.time_base or 0)
    if container.format.name.startswith(("mov", "matroska")):
        return (container.duration or 0) / av.time_base
    return 0.0
