"""Decoded frames with the moment at which each leaves the screen. Counts are never trusted."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from math import inf

from av import Packet, VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream

from vidmt.errors import ClipError
from vidmt.pipeline.video.container import check_duration, open_video
from vidmt.records import Reason, Segment

NEIGHBOURS = 8  # packets on each side in which to look for the frame that is shown next

Wanted = Callable[[float, float], bool]  # is any moment from the first up to the second sampled?


class Timeline:
    """Times are seconds from the segment's start; the file's start is its first frame."""

    def __init__(self, container: InputContainer, stream: VideoStream, wanted: Wanted) -> None:
        self.container, self.stream, self.wanted = container, stream, wanted
        self.tick = float(stream.time_base or 0)
        # AVI has no presentation times, and the ones that FFmpeg invents follow decoding order.
        self.clock = "dts" if container.format.name == "avi" else "pts"
        self.origin: float | None = None

    def frames(self, start: float, seek: bool) -> Iterator[tuple[VideoFrame, float]]:
        """Each frame with the time at which it appears."""
        frames = self._decode()
        first, began = next(frames, (None, 0.0))
        if first is None:
            raise ClipError(Reason.CORRUPT, "the file has no frames")
        self.origin = began + start
        if seek and start > 0 and first.pts is not None:
            self.container.seek(int(self.origin / self.tick), stream=self.stream)
            frames = self._decode()
        else:
            frames = chain([(first, began)], frames)
        return ((frame, time - began - start) for frame, time in frames)

    def duration_of(self, frame: VideoFrame) -> float:
        return frame.duration * self.tick or 1 / float(self.stream.guessed_rate or 25)

    def _decode(self) -> Iterator[tuple[VideoFrame, float]]:
        latest, expected, shift = -inf, 0.0, 0.0
        for packet in self._packets():
            for frame in packet.decode():
                assert isinstance(frame, VideoFrame)
                stamp = getattr(frame, self.clock)
                time = expected if stamp is None else stamp * self.tick + shift
                if time < latest:  # streams that were joined start their clocks again
                    shift, time = shift + expected - time, expected
                latest, expected = time, time + self.duration_of(frame)
                yield frame, time

    def _packets(self) -> Iterator[Packet]:
        """Tells the decoder to pass over frames that are neither sampled nor referred to."""
        packets, codec = self.container.demux(self.stream), self.stream.codec_context
        if codec.name != "h264" or not self.container.format.name.startswith(("mov", "matroska")):
            yield from packets
            return
        ahead = deque(islice(packets, NEIGHBOURS))
        stamps = deque((packet.pts for packet in ahead), maxlen=2 * NEIGHBOURS)
        while ahead:
            for packet in islice(packets, 1):
                ahead.append(packet)
                stamps.append(packet.pts)
            packet = ahead.popleft()
            codec.skip_frame = "NONREF" if self._unseen(packet.pts, stamps) else "DEFAULT"
            yield packet

    def _unseen(self, stamp: int | None, neighbours: deque[int | None]) -> bool:
        if stamp is None or self.origin is None:
            return False
        later = [other for other in neighbours if other is not None and other > stamp]
        shown, gone = (
            stamp * self.tick - self.origin,
            min(later, default=inf) * self.tick - self.origin,
        )
        return bool(later) and not self.wanted(shown, gone)


def frames_on_screen(
    segment: Segment, wanted: Wanted, seek: bool = True
) -> Iterator[tuple[VideoStream, VideoFrame, float]]:
    """Each frame of a segment with the time until which it shows; the last time is the length."""
    length = inf if segment.end is None else segment.end - segment.start
    with open_video(segment.path) as (container, stream):
        timeline = Timeline(container, stream, wanted)
        frames = timeline.frames(segment.start, seek)
        frame, time = next(frames, (None, inf))
        if frame is None or time > 1e-6:  # some containers seek past the mark
            yield from frames_on_screen(segment, wanted, seek=False)
            return
        for following, time in frames:
            if time >= length:
                yield stream, frame, length
                return
            check_duration(time)
            if time > 0:
                yield stream, frame, time
            frame = following
        end = time + timeline.duration_of(frame)
        if end <= 0:
            raise ClipError(Reason.WRONG_LENGTH, f"the video ends before second {segment.start:g}")
        yield stream, frame, min(length, end)
