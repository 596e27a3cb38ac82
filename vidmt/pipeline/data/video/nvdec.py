"""Decoding on an NVIDIA GPU, where that pays and has been seen to give the same pixels."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple, Self

import av
import numpy as np
from av import Packet, VideoCodecContext, VideoFrame
from av.codec.hwaccel import HWAccel
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from vidmt.pipeline.data.video.container import open_video
from vidmt.pipeline.data.video.pixels import Screen, planes_of
from vidmt.pipeline.data.video.sampling import Sample, Sampling
from vidmt.records import Segment

# The standards of these codecs define every decoded pixel, so all decoders agree on them.
PIXEL_FORMATS = {
    "h264": ("yuv420p", "yuvj420p"),
    "hevc": ("yuv420p", "yuvj420p", "yuv420p10le"),
    "vp9": ("yuv420p", "yuv420p10le"),
}
MIN_PIXELS = 500_000  # 480p was measured to be faster in software
MAX_SIDE = 4096
MAX_KEPT_PIXELS = 10_000_000  # bounds the GPU memory of idle decoders: ten at 720p, or one at 4K
CHECKED_SECONDS, CHECKED_SAMPLING = 1.5, Sampling(fps=2.0)
DISAGREEMENT = "its pixels differ from the software decoder's"

log = logging.getLogger("vidmt")


class StreamKind(NamedTuple):
    """Streams that agree in all of this can take turns on one decoder."""

    codec: str
    pixel_format: str | None
    width: int
    height: int
    header: bytes | None
    colour: tuple[int, int, int, int]  # as the container gives it

    @classmethod
    def of(cls, codec: VideoCodecContext) -> Self:
        colour = codec.colorspace, codec.color_trc, codec.color_primaries, codec.color_range
        return cls(codec.name, codec.pix_fmt, codec.width, codec.height, codec.extradata, colour)

    @property
    def pixels(self) -> int:
        return self.width * self.height

    @property
    def pays(self) -> bool:
        fits = all(side <= MAX_SIDE and side % 2 == 0 for side in (self.width, self.height))
        supported = self.pixel_format in PIXEL_FORMATS.get(self.codec, ())
        return fits and supported and self.pixels >= MIN_PIXELS


class GpuDecoder(NamedTuple):
    """A decoder that is ready for one file."""

    kind: StreamKind
    context: VideoCodecContext
    first_frame: VideoFrame  # from the container's own decoder, which alone knows the rotation


Sampled = Callable[[Segment, list[Sampling], GpuDecoder | None], Iterator[Sample]]


class Nvdec:
    """One process's use of one GPU's video decoders."""

    def __init__(self, gpu: int) -> None:
        self.gpu = gpu
        self.failed = False
        self._checked: set[tuple[str, str | None]] = set()
        # Creating and destroying a decoder takes longer than decoding a clip, so they are kept.
        self._idle: dict[StreamKind, VideoCodecContext] = {}

    def samples(
        self, sampled: Sampled, segment: Segment, samplings: list[Sampling]
    ) -> Iterator[Sample]:
        """What `sampled` gives. If the GPU fails, software takes over at the next sample."""
        given: Counter[Sampling] = Counter()
        problem = None
        try:
            if not self.failed and (decoder := self._decoder_for(segment.path)):
                self._check_once(sampled, segment, decoder)
                for sample in sampled(segment, samplings, decoder):
                    given[sample[0]] += 1
                    yield sample
                self._keep(decoder)
                return
        except Exception as error:
            problem = str(error)
        for sample in sampled(segment, samplings, None):
            given[sample[0]] -= 1
            if given[sample[0]] < 0:
                yield sample
        # Not reached if software fails as well: then the file is at fault, and not the GPU.
        if problem is not None:
            self.failed, self._idle = True, {}
            log.warning("GPU %d cannot decode video (%s), so the CPU does it.", self.gpu, problem)

    @contextmanager
    def lend(self, sampled: Sampled, segment: Segment) -> Iterator[GpuDecoder | None]:
        """A checked decoder for the segment's file, or None. After an error, use `samples`."""
        decoder = None if self.failed else self._decoder_for(segment.path)
        if decoder:
            self._check_once(sampled, segment, decoder)
        yield decoder
        if decoder:
            self._keep(decoder)

    def _decoder_for(self, path: str) -> GpuDecoder | None:
        """None if software is the better choice. Every file's first frame is decoded both ways."""
        with open_video(path) as (container, stream):
            kind = StreamKind.of(stream.codec_context)
            if not kind.pays:
                return None
            context = self._idle.pop(kind, None) or self._create(kind)
            context.flush_buffers()
            context.skip_frame = "DEFAULT"
            context.reorder_depth = stream.codec_context.reorder_depth
            on_cpu, on_gpu = [], []
            for number, packet in enumerate(container.demux(stream)):
                on_cpu += packet.decode()
                if number == 0 and kind.header:
                    _attach_header(packet, kind.header)
                on_gpu += context.decode(packet)
                if on_cpu and on_gpu:
                    break
            downloaded = Screen(stream, on_cpu[0], fast=False).download(on_gpu[0])
            if not all(map(np.array_equal, planes_of(downloaded), planes_of(on_cpu[0]))):
                raise ValueError(DISAGREEMENT)
            return GpuDecoder(kind, context, on_cpu[0])

    def _create(self, kind: StreamKind) -> VideoCodecContext:
        context = av.CodecContext.create(kind.codec, "r", self._hwaccel())
        assert isinstance(context, VideoCodecContext)
        context.extradata, context.thread_count = kind.header, 1
        context.colorspace, context.color_trc, context.color_primaries, context.color_range = (
            kind.colour
        )
        return context

    def _hwaccel(self) -> HWAccel:
        # Frames stay on the GPU until they are converted, so only sampled ones are copied back.
        return HWAccel("cuda", str(self.gpu), allow_software_fallback=False, is_hw_owned=True)

    def _check_once(self, sampled: Sampled, segment: Segment, decoder: GpuDecoder) -> None:
        """The first clip of each codec is compared beyond its first frame, and in colour."""
        codec = decoder.kind.codec, decoder.kind.pixel_format
        if codec in self._checked:
            return
        opening = segment._replace(end=segment.start + CHECKED_SECONDS)
        on_gpu, on_cpu = (
            [frames for _, _, frames in sampled(opening, [CHECKED_SAMPLING], each)]
            for each in (decoder, None)
        )
        if not np.array_equal(on_gpu, on_cpu):
            raise ValueError(DISAGREEMENT)
        self._checked.add(codec)

    def _keep(self, decoder: GpuDecoder) -> None:
        self._idle[decoder.kind] = decoder.context
        while len(self._idle) > 1 and sum(kind.pixels for kind in self._idle) > MAX_KEPT_PIXELS:
            del self._idle[next(iter(self._idle))]  # the one that has been idle for longest


@cache
def nvdec(gpu: int) -> Nvdec:
    return Nvdec(gpu)


def _attach_header(packet: Packet, header: bytes) -> None:
    """Has the decoder read the container's header again; the last file may have replaced it."""
    if header[0] != 1:  # not an avcC or hvcC record, so the stream itself repeats it
        return
    padded = header + bytes(64)  # FFmpeg's parsers read ahead
    kind = packet_sidedata_type_from_literal("new_extradata")
    side_data = PacketSideData(kind, len(padded))  # type: ignore[call-arg]
    side_data.update(padded)
    packet.set_sidedata(side_data)
