"""From a frame's own colour space to the SDR BT.709 RGB that the models were trained on.

This covers what FFmpeg's scaler ignores (HDR and wide gamuts) or refuses (the rarer matrices). The
numbers of matrices, primaries and transfer functions are those of ITU-T H.273, which FFmpeg shares.
"""

from functools import cache, lru_cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from av import VideoFrame
from av.video.stream import VideoStream

from vidmt.errors import ClipError
from vidmt.pipeline.data.video.transfer import (
    HLG,
    PQ,
    SYSTEM_GAMMA,
    bt709_inverse_oetf,
    bt709_oetf,
    compress_highlights,
    knee_for,
    sdr_signal,
    to_light,
)
from vidmt.records import Reason

# Primaries, as the x and y of red, green and blue. White is taken to be D65.
BT709, BT2020, DCI_P3, DISPLAY_P3 = 1, 9, 11, 12
CHROMATICITIES = {
    BT709: ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06)),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    DCI_P3: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
    DISPLAY_P3: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
D65 = (0.3127, 0.3290)

# Matrices.
RGB, UNSPECIFIED, YCGCO, BT2020_CL, YDZDX, DERIVED_NCL, DERIVED_CL, ICTCP = (
    0,
    2,
    8,
    10,
    11,
    12,
    13,
    14,
)
RED_AND_BLUE_WEIGHTS = {
    1: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    6: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
    BT2020_CL: (0.2627, 0.0593),
}
SCALER_MATRICES = (RGB, 1, UNSPECIFIED, 4, 5, 6, 7, 9)
UNSUPPORTED_MATRICES = {15: "IPT-C2", 16: "YCgCo-Re", 17: "YCgCo-Ro"}
RGB_TO_YDZDX = np.array([[0, 2, 0], [0, -1, 0.986566], [1, -0.991902, 0]]) / 2
RGB_TO_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
LMS_TO_ICTCP = {
    PQ: np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096,
    HLG: np.array([[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]]) / 4096,
}

FULL_RANGE = 2
TOP = 2**16 - 1  # signals are uint16, so that they can index a table
MAX_LIGHT = 50  # times reference white, which is above PQ's 10,000 nits
PEAK_GRID, PEAK_PERCENTILE = 48, 99  # a frame's peak is taken from a grid with this many rows
ROWS = 64  # converted at a time, so that intermediate arrays stay in the cache


def needs_tone_mapping(frame: VideoFrame) -> bool:
    return ColourSpace.of(frame).needs_tone_mapping


def refuse_plain_dolby_vision(stream: VideoStream, frame: VideoFrame) -> None:
    """Profile 5 has no base layer in a standard colour space, and would look purple and green."""
    marked = stream.codec_context.codec_tag.startswith(("dvh", "dva", "dav1")) or any(
        "DOVI" in kind.name for kind in frame.side_data
    )
    if marked and frame.color_trc == UNSPECIFIED:
        raise ClipError(
            Reason.CORRUPT, "cannot be decoded: it is Dolby Vision with no HDR10, HLG or SDR layer"
        )


class ColourSpace(NamedTuple):
    matrix: int
    transfer: int
    primaries: int
    full_range: bool

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        primaries = frame.color_primaries
        if frame.color_trc in (PQ, HLG) and primaries == UNSPECIFIED:
            primaries = BT2020
        if primaries not in CHROMATICITIES:  # those of SD television are close to BT.709's
            primaries = BT709
        rgb = frame.format.is_rgb or frame.format.has_palette
        full_range = rgb or frame.color_range == FULL_RANGE or frame.format.name.startswith("yuvj")
        matrix = RGB if rgb else frame.colorspace or UNSPECIFIED
        return cls(matrix, frame.color_trc, primaries, full_range)

    @property
    def needs_tone_mapping(self) -> bool:
        return self.transfer in (PQ, HLG) or self.primaries != BT709

    @property
    def suits_scaler(self) -> bool:
        return self.matrix in SCALER_MATRICES and not self.needs_tone_mapping


class Converter:
    """Matrices and look-up tables from one colour space and bit depth."""

    def __init__(self, space: ColourSpace, bits: int) -> None:
        if name := UNSUPPORTED_MATRICES.get(space.matrix):
            raise ClipError(Reason.CORRUPT, f"cannot be decoded: its colours are coded as {name}")
        self._space = space
        self._to_signal = TOP * _unmixing(space) @ _normalising(space, bits)
        steps = np.linspace(0, 1, TOP + 1)
        self._to_light = to_light(steps, space.transfer).astype(np.float32)
        to_xyz = _to_xyz(space.primaries)
        if space.matrix == ICTCP:
            to_xyz = to_xyz @ np.linalg.inv(RGB_TO_LMS)
        self._luminance = to_xyz[1:2]
        self._to_bt709 = np.linalg.inv(_to_xyz(BT709)) @ to_xyz

    def __call__(self, coded: np.ndarray) -> np.ndarray:
        """uint16 [height, width, 3] in the frame's own components, to uint8 RGB."""
        if not self._space.needs_tone_mapping:
            return cv2.convertScaleAbs(self._signal(coded), alpha=255 / TOP)
        knee = None
        if self._space.transfer in (PQ, HLG):
            step = max(1, min(coded.shape[:2]) // PEAK_GRID)
            brightest = self._light(np.ascontiguousarray(coded[::step, ::step])).max(axis=2)
            knee = knee_for(float(np.percentile(brightest, PEAK_PERCENTILE)))
        table, pixels = _sdr_table(knee), np.empty(coded.shape, np.uint8)
        for top in range(0, len(coded), ROWS):
            roots = cv2.sqrt(self._light(coded[top : top + ROWS]).clip(0, MAX_LIGHT))
            roots *= TOP / MAX_LIGHT**0.5
            pixels[top : top + ROWS] = table.take(roots.astype(np.int32), mode="clip")
        return pixels

    def _signal(self, coded: np.ndarray) -> np.ndarray:
        if self._space.matrix in (BT2020_CL, DERIVED_CL):
            return self._from_constant_luminance(coded)
        return cv2.transform(coded, self._to_signal)

    def _light(self, coded: np.ndarray) -> np.ndarray:
        """float32, in BT.709's primaries."""
        light = self._to_light.take(self._signal(coded), mode="wrap")
        if self._space.transfer == HLG:  # the rest of its OOTF depends on all three channels
            gain = np.maximum(cv2.transform(light, self._luminance), 1e-9) ** (SYSTEM_GAMMA - 1)
            light *= cv2.merge([gain] * 3)
        return cv2.transform(light, self._to_bt709)

    def _from_constant_luminance(self, coded: np.ndarray) -> np.ndarray:
        """Luma is the signal of true luminance, so green is found in linear light."""
        y, cb, cr = cv2.split(cv2.transform(coded.astype(np.float32), self._to_signal / TOP))
        kr, kb = _weights(self._space)
        oetf, inverse = bt709_oetf, bt709_inverse_oetf
        red, blue = (
            (y + 2 * chroma * np.where(chroma < 0, oetf(1 - k), 1 - oetf(k))).clip(0, 1)
            for chroma, k in ((cr, kr), (cb, kb))
        )
        green = (inverse(y.clip(0, 1)) - kr * inverse(red) - kb * inverse(blue)) / (1 - kr - kb)
        return np.rint(TOP * np.dstack([red, oetf(green.clip(0, 1)), blue])).astype(np.uint16)


@lru_cache(maxsize=8)
def converter(space: ColourSpace, bits: int) -> Converter:
    return Converter(space, bits)


@cache
def _sdr_table(knee: float | None) -> np.ndarray:
    """Indexed by the square root of light, which gives shadows enough entries."""
    light = MAX_LIGHT * np.linspace(0, 1, TOP + 1) ** 2
    light = light if knee is None else compress_highlights(light, knee)
    return np.rint(255 * sdr_signal(light)).astype(np.uint8)


def _normalising(space: ColourSpace, bits: int) -> np.ndarray:
    """3 x 4, from stored integers to luma in [0, 1] and chroma in [-0.5, 0.5]."""
    step, top = 2 ** (bits - 8), 2**bits - 1
    spans = np.array([top] * 3 if space.full_range else [219 * step, 224 * step, 224 * step])
    zeros = np.array([0 if space.full_range else 16, 128, 128]) * step * (space.matrix != RGB)
    return np.column_stack([np.eye(3), -zeros]) / spans[:, None]


def _unmixing(space: ColourSpace) -> np.ndarray:
    """3 x 3, from luma and chroma to the signals of red, green and blue (of L, M, S for ICtCp)."""
    if space.matrix in (RGB, BT2020_CL, DERIVED_CL):
        return np.eye(3)
    if space.matrix == YCGCO:
        return np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]])
    if space.matrix == YDZDX:
        return np.linalg.inv(RGB_TO_YDZDX)
    if space.matrix == ICTCP:
        return np.linalg.inv(LMS_TO_ICTCP[HLG if space.transfer == HLG else PQ])
    kr, kb = _weights(space)
    luma, (red, _, blue) = np.array([kr, 1 - kr - kb, kb]), np.eye(3)
    return np.linalg.inv([luma, (blue - luma) / (2 - 2 * kb), (red - luma) / (2 - 2 * kr)])


def _weights(space: ColourSpace) -> tuple[float, float]:
    if space.matrix in RED_AND_BLUE_WEIGHTS:
        return RED_AND_BLUE_WEIGHTS[space.matrix]
    if space.matrix in (DERIVED_NCL, DERIVED_CL) or space.primaries == BT2020:
        red, _, blue = _to_xyz(space.primaries)[1].tolist()
        return red, blue
    return RED_AND_BLUE_WEIGHTS[6]  # BT.601, as the scaler assumes of an untagged frame


def _to_xyz(primaries: int) -> np.ndarray:
    x, y = np.array([*CHROMATICITIES[primaries], D65]).T
    xyz = np.array([x, y, 1 - x - y]) / y
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3])
