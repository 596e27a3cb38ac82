"""Finding the keyframe before a given time, in any container."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from math import inf
from pathlib import Path
from typing import NamedTuple

import av
from av import Packet
from av.container import InputContainer
from av.video.stream import VideoStream

from vidmt.pipeline.data.video.clock import Clock
from vidmt.pipeline.data.video.container import open_video

# These have no index to trust, and their timestamps may start again. Reading can begin at any byte.
STREAMING_FORMATS = ("mpegts", "mpeg", "flv", "h264", "hevc", "m4v")
MIN_SPACING = 0.5  # seconds between indexed keyframes, since in some streams every frame is one

Place = tuple[int, int]  # the last byte offset that a packet had, and the packets since that one


class Keyframe(NamedTuple):
    time: int  # as `Clock` rewrites it
    place: Place
    identity: tuple[int | None, int]  # its pts in the file, and its size
    clock: Clock  # just before this packet


@dataclass
class KeyframeIndex:
    keyframes: list[Keyframe] = field(default_factory=list)
    covers: float = -inf


def packets_from(container: InputContainer, stream: VideoStream, time: int) -> Iterator[Packet]:
    """Restamped packets from a keyframe at about `time`; none if no such keyframe is found."""
    streaming = container.format.name in STREAMING_FORMATS
    end = (container.duration or inf) / av.time_base / float(stream.time_base or 1)
    # Only a file that was joined from several goes on after the end that its header announces.
    if not streaming and time - (stream.start_time or 0) < end:
        container.seek(time, stream=stream)
        return map(Clock.of(stream).restamp, container.demux(stream))

    keyframes = _keyframes(container.name, time)
    number = bisect_right(keyframes, time, key=lambda keyframe: keyframe.time) - 1
    if number < 1:
        return iter(())
    target = keyframes[number]
    if streaming:
        # Starting one keyframe early gives the demuxer time to find where frames begin.
        container.seek(max(0, keyframes[number - 1].place[0]), unsupported_byte_offset=True)
    packets = container.demux(stream)
    for place, packet in _with_places(packets):
        if place == target.place and (packet.pts, packet.size) == target.identity:
            return map(replace(target.clock).restamp, chain([packet], packets))
        if place > target.place:
            break
    return iter(())


def _keyframes(path: str, time: int) -> list[Keyframe]:
    """The keyframes up to `time` at least. Packets are read for this, but not decoded."""
    status = Path(path).stat()
    index = _index_of(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if index.covers < time:
        index.keyframes, index.covers = _scan(path, time)
    return index.keyframes


@lru_cache(maxsize=64)  # one long video may supply many clips
def _index_of(path: str, *version: int) -> KeyframeIndex:
    return KeyframeIndex()


def _scan(path: str, time: int) -> tuple[list[Keyframe], float]:
    keyframes: list[Keyframe] = []
    with open_video(path) as (container, stream):
        # Reading twice as far as was asked keeps the cost of all of a file's scans linear.
        clock, horizon = Clock.of(stream), 2 * time - min(time, stream.start_time or 0)
        for place, packet in _with_places(container.demux(stream)):
            before = replace(clock) if packet.is_keyframe else None
            identity = packet.pts, packet.size
            stamp = getattr(clock.restamp(packet), clock.field)
            if before is not None and stamp is not None:
                if stamp > horizon:
                    return keyframes, horizon
                if not keyframes or stamp >= keyframes[-1].time + MIN_SPACING * clock.second:
                    keyframes.append(Keyframe(stamp, place, identity, before))
    return keyframes, inf


def _with_places(packets: Iterable[Packet]) -> Iterator[tuple[Place, Packet]]:
    """Small frames share one unit of an MPEG stream, and only the first of them has an offset."""
    offset, since = -1, 0
    for packet in packets:
        offset, since = (offset, since + 1) if packet.pos in (None, offset) else (packet.pos, 0)
        yield (offset, since), packet
