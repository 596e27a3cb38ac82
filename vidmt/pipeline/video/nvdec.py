"""Decoding on an NVIDIA GPU, where that pays and has been seen to give the same pixels."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

import av
import numpy as np
from av.codec.hwaccel import HWAccel

from vidmt.pipeline.video.container import open_video
from vidmt.pipeline.video.sampling import Sample, Sampling
from vidmt.records import Segment

# The standards of these codecs define every decoded pixel, so all decoders agree on them.
PIXEL_FORMATS = {
    "h264": ("yuv420p", "yuvj420p"),
    "hevc": ("yuv420p", "yuvj420p", "yuv420p10le"),
    "vp9": ("yuv420p", "yuv420p10le"),
}
MIN_PIXELS = 500_000  # a core decodes smaller frames in less time than NVDEC takes to set up
MAX_SIDE = 4096
CHECKED_SECONDS, CHECKED_SAMPLING = 1.5, Sampling(fps=2.0)

Sampled = Callable[[Segment, list[Sampling], HWAccel | None], Iterator[Sample]]

log = logging.getLogger("vidmt")


class Nvdec:
    """One process's use of one GPU's video decoders."""

    def __init__(self, gpu: int) -> None:
        self.gpu = gpu
        self.failed = False
        self._checked: set[tuple[str, str | None]] = set()
        self._hwaccel: HWAccel | None = None
        self._context: av.CodecContext | None = None

    def samples(
        self, sampled: Sampled, segment: Segment, samplings: list[Sampling]
    ) -> Iterator[Sample]:
        """What `sampled` gives. If the GPU fails, software takes over at the next sample."""
        given: Counter[Sampling] = Counter()
        problem = None
        if not self.failed and (kind := _kind_that_pays(segment.path)):
            try:
                hwaccel = self._hwaccel = self._hwaccel or self._open()
                if kind not in self._checked:
                    _compare(sampled, segment, hwaccel)
                    self._checked.add(kind)
                for sample in sampled(segment, samplings, hwaccel):
                    given[sample[0]] += 1
                    yield sample
                return
            except Exception as error:
                problem = str(error)
        for sample in sampled(segment, samplings, None):
            given[sample[0]] -= 1
            if given[sample[0]] < 0:
                yield sample
        # Not reached if software fails as well: then the file is at fault, and not the GPU.
        if problem is not None:
            self.failed, self._context = True, None
            log.warning("GPU %d cannot decode video (%s), so the CPU does it.", self.gpu, problem)

    def _open(self) -> HWAccel:
        # Frames stay on the GPU until they are converted, so only sampled ones are copied back.
        hwaccel = HWAccel("cuda", str(self.gpu), allow_software_fallback=False, is_hw_owned=True)
        # This unused decoder holds the CUDA context, which each file would otherwise create anew.
        self._context = av.CodecContext.create("h264", "r", hwaccel)
        return hwaccel


@cache
def nvdec(gpu: int) -> Nvdec:
    return Nvdec(gpu)


def _kind_that_pays(path: str) -> tuple[str, str | None] | None:
    """The video's codec and pixel format, if NVDEC takes it and it is large enough."""
    with open_video(path) as (_, stream):
        codec = stream.codec_context
        sides = codec.width, codec.height
        fits = all(side <= MAX_SIDE and side % 2 == 0 for side in sides)
        supported = codec.pix_fmt in PIXEL_FORMATS.get(codec.name, ())
        pays = codec.width * codec.height >= MIN_PIXELS
        return (codec.name, codec.pix_fmt) if fits and supported and pays else None


def _compare(sampled: Sampled, segment: Segment, hwaccel: HWAccel) -> None:
    opening = segment._replace(end=segment.start + CHECKED_SECONDS)
    on_gpu, on_cpu = (
        [frames for _, _, frames in sampled(opening, [CHECKED_SAMPLING], each)]
        for each in (hwaccel, None)
    )
    if not np.array_equal(on_gpu, on_cpu):
        raise ValueError("its pixels differ from the software decoder's")
