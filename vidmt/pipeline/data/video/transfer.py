"""The curves between signal and light. Signals run from 0 to 1, and reference white has light 1."""

import numpy as np

PQ, HLG = 16, 18  # as ITU-T H.273 numbers them

WHITE_NITS = 203  # where BT.2408 puts the white of SDR in HDR
HLG_PEAK_NITS, SYSTEM_GAMMA = 1000, 1.2  # the reference display of BT.2100
SDR_GAMMA = 2.4  # BT.1886
# Highlights are compressed from the knee up, and the knee falls as a frame's peak rises. A peak
# just above white is only the ringing of a codec.
PEAKS, KNEES = (1.2, 2.0), (0.98, 0.8)


def to_light(signal: np.ndarray, transfer: int) -> np.ndarray:
    """For HLG the result must still be multiplied by its luminance to the `SYSTEM_GAMMA - 1`."""
    if transfer == PQ:
        m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
        root = signal ** (1 / m2)
        return 10_000 / WHITE_NITS * (np.maximum(root - c1, 0) / (c2 - c3 * root)) ** (1 / m1)
    if transfer == HLG:
        a, b, c = 0.17883277, 0.28466892, 0.55991073
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)
        return scene * (HLG_PEAK_NITS / WHITE_NITS) ** (1 / SYSTEM_GAMMA)
    return signal**SDR_GAMMA


def knee_for(peak: float) -> float:
    return round(float(np.interp(peak, PEAKS, KNEES)), 2)  # rounded, since each has a table


def compress_highlights(light: np.ndarray, knee: float) -> np.ndarray:
    """Light is kept up to the knee. Above it a Reinhard curve nears 1, so nothing is clipped."""
    excess = np.maximum(light - knee, 0) / (1 - knee)
    return np.minimum(light, knee) + (1 - knee) * excess / (1 + excess)


def sdr_signal(light: np.ndarray) -> np.ndarray:
    return light.clip(0, 1) ** (1 / SDR_GAMMA)


def bt709_oetf(light: np.ndarray | float) -> np.ndarray:
    return np.where(light < 0.018, 4.5 * light, 1.099 * light**0.45 - 0.099)


def bt709_inverse_oetf(signal: np.ndarray) -> np.ndarray:
    return np.where(signal < 0.081, signal / 4.5, ((signal + 0.099) / 1.099) ** (1 / 0.45))
