"""Packet timestamps that keep rising, also in a file that was joined from several recordings."""

from dataclasses import dataclass
from typing import Self

from av import Packet
from av.video.stream import VideoStream

# Such presentation times as FFmpeg invents for these follow the order of decoding.
FORMATS_WITHOUT_PTS = ("avi", "asf", "h264", "hevc")


@dataclass
class Clock:
    """Rewrites the timestamps of a stream's packets. All times are in the stream's time base.

    It looks at packets alone, so a copy made at any packet lets decoding start there.
    """

    field: str  # "pts" or "dts": the timestamp that says when a frame is shown
    second: float  # the length of one
    frame_duration: int
    shift: int = 0
    last_dts: int | None = None
    latest: int | None = None  # the time of the last frame to be shown so far
    end: int = 0  # when that frame ends

    @classmethod
    def of(cls, stream: VideoStream) -> Self:
        field = "dts" if stream.container.format.name in FORMATS_WITHOUT_PTS else "pts"
        second = 1 / float(stream.time_base or 1)
        frame_duration = round(second / float(stream.guessed_rate or 25))
        return cls(field, second, frame_duration)

    def restamp(self, packet: Packet) -> Packet:
        if not packet.size:  # it only flushes the decoder
            return packet
        if self.field == "dts" and packet.dts is None:
            packet.dts = self.end - self.shift
        if (stamp := getattr(packet, self.field)) is not None:
            if self._starts_again(packet, stamp):
                self.shift = self.end - stamp
            if self.latest is None or stamp + self.shift >= self.latest:
                self.latest = stamp + self.shift
                self.end = self.latest + (packet.duration or self.frame_duration)
        if packet.pts is not None:
            packet.pts += self.shift
        if packet.dts is not None:
            self.last_dts = packet.dts = packet.dts + self.shift
        return packet

    def _starts_again(self, packet: Packet, stamp: int) -> bool:
        """B-frames also step back in time, but they are no keyframes and their `dts` rises."""
        if self.latest is None or stamp + self.shift >= self.latest:
            return False
        if packet.is_keyframe:
            return True
        if packet.dts is None or self.last_dts is None:
            return False
        return packet.dts + self.shift < self.last_dts - self.second
