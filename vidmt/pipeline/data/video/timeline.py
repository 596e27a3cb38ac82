"""Decoded frames with the moment at which each leaves the screen. Counts are never trusted."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from math import inf

import av
from av import Packet, VideoCodecContext, VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream

from vidmt.errors import ClipError
from vidmt.pipeline.data.video.clock import Clock
from vidmt.pipeline.data.video.container import check_duration, open_video
from vidmt.pipeline.data.video.discard import discard
from vidmt.pipeline.data.video.sampling import TOLERANCE
from vidmt.pipeline.data.video.seeking import packets_from
from vidmt.records import Reason, Segment

NEIGHBOURS = 8  # packets on each side in which to look for the frame that is shown next
PROGRESSIVE = 1  # FFmpeg's field orders above this one are interlaced
# Seconds before a segment to seek to. The next is tried if decoding would begin too late.
SEEK_MARGINS = (0, 2, 15, 120, inf)

Wanted = Callable[[float, float], bool]  # is any moment from the first up to the second sampled?
Frames = Iterator[tuple[VideoFrame, float]]  # each with the time at which it appears


class Timeline:
    """Times are seconds from the segment's start; the file's start is its first frame."""

    def __init__(
        self,
        container: InputContainer,
        stream: VideoStream,
        wanted: Wanted,
        gpu_decoder: VideoCodecContext | None,
    ) -> None:
        self.decoder, self.on_gpu = gpu_decoder or stream.codec_context, gpu_decoder is not None
        self.container, self.stream, self.wanted = container, stream, wanted
        self.tick = float(stream.time_base or 0)
        self.clock = Clock.of(stream)
        self.origin: float | None = None

    def frames(self, start: float, margin: float) -> Frames | None:
        """From the frame on screen at `start` or an earlier one; None if seeking missed it."""
        frames = self._decode(map(self.clock.restamp, self.container.demux(self.stream)), 0.0)
        first, began = next(frames, (None, 0.0))
        if first is None:
            raise ClipError(Reason.CORRUPT, "the file has no frames")
        self.origin, time = began + start, began
        if start > margin:
            try:
                target = int((self.origin - margin + TOLERANCE) / self.tick)
                frames = self._decode(packets_from(self.container, self.stream, target), inf)
                first, time = next(frames, (None, inf))
            except av.FFmpegError:
                return None
            if first is None or time > self.origin + TOLERANCE or not self._is_complete(first):
                return None
        return ((frame, time - began - start) for frame, time in chain([(first, time)], frames))

    def duration_of(self, frame: VideoFrame) -> float:
        return frame.duration * self.tick or 1 / float(self.stream.guessed_rate or 25)

    def _is_complete(self, first: VideoFrame) -> bool:
        """The H.264 decoder alone holds frames back until it has all that they refer to."""
        return bool(first.key_frame) or self.stream.codec_context.name == "h264"

    def _decode(self, packets: Iterator[Packet], expected: float) -> Frames:
        """A frame without a timestamp follows the one before it, the first being at `expected`."""
        self.decoder.flush_buffers()
        self.decoder.skip_frame = "DEFAULT"
        latest = -inf
        for packet in self._skipping_unseen(packets):
            for frame in self.decoder.decode(packet):
                stamp = getattr(frame, self.clock.field)
                latest = max(latest, expected if stamp is None else stamp * self.tick)
                expected = latest + self.duration_of(frame)
                yield frame, latest

    def _skipping_unseen(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Tells the decoder to pass over frames that are neither sampled nor referred to."""
        timed = self.container.format.name.startswith(("mov", "matroska", "mpegts", "flv"))
        if not timed or self.clock.field != "pts" or self._may_split_frames():
            yield from packets
            return
        can_skip = self._marks_references()
        ahead = deque(islice(packets, NEIGHBOURS))
        stamps = deque((packet.pts for packet in ahead), maxlen=2 * NEIGHBOURS)
        while ahead:
            for packet in islice(packets, 1):
                ahead.append(packet)
                if packet.size:
                    stamps.append(packet.pts)
            packet = ahead.popleft()
            unseen = not packet.is_keyframe and self._unseen(packet.pts, stamps)
            self.decoder.skip_frame = "NONREF" if unseen and can_skip else "DEFAULT"
            if unseen and self.on_gpu:
                discard(packet)
            yield packet

    def _may_split_frames(self) -> bool:
        """Interlaced broadcasts may have a packet for each field, and a frame needs both."""
        interlaced = self.stream.codec_context.field_order > PROGRESSIVE
        return interlaced and self.container.format.name == "mpegts"

    def _marks_references(self) -> bool:
        codec = self.stream.codec_context
        if codec.name == "hevc":
            # With several temporal layers, a "non-reference" frame may serve a higher layer.
            header = codec.extradata or b""  # an HEVCDecoderConfigurationRecord
            return len(header) > 21 and header[0] == 1 and header[21] >> 3 & 7 == 1
        return codec.name in ("h264", "mpeg2video")

    def _unseen(self, stamp: int | None, neighbours: deque[int | None]) -> bool:
        if stamp is None or self.origin is None or None in neighbours:
            return False
        later = [other for other in neighbours if other is not None and other > stamp]
        shown, gone = (
            stamp * self.tick - self.origin,
            min(later, default=inf) * self.tick - self.origin,
        )
        return bool(later) and not self.wanted(shown, gone)


def frames_on_screen(
    segment: Segment, wanted: Wanted, gpu_decoder: VideoCodecContext | None = None
) -> Iterator[tuple[VideoStream, VideoFrame, float]]:
    """Each frame of a segment with the time until which it shows; the last time is the length."""
    for margin in SEEK_MARGINS:
        with open_video(segment.path) as (container, stream):
            timeline = Timeline(container, stream, wanted, gpu_decoder)
            if (frames := timeline.frames(segment.start, margin)) is not None:
                for frame, until in _within(segment, timeline, frames):
                    yield stream, frame, until
                return


def _within(
    segment: Segment, timeline: Timeline, frames: Frames
) -> Iterator[tuple[VideoFrame, float]]:
    length = inf if segment.end is None else segment.end - segment.start
    frame, time = next(frames)
    for following, time in frames:
        if time >= length - TOLERANCE:
            yield frame, length
            return
        check_duration(time)
        if time > TOLERANCE:
            yield frame, time
        frame = following
    end = time + timeline.duration_of(frame)
    if end <= TOLERANCE:
        raise ClipError(Reason.WRONG_LENGTH, f"the video ends before second {segment.start:g}")
    yield frame, min(length, end)
