"""Which videos need their colours converted to the SDR BT.709 that the models were trained on."""

from av import VideoFrame

# The numbers are the code points of ITU-T H.273, which FFmpeg shares.
PQ, HLG = 16, 18
WIDE_GAMUTS = (9, 11, 12)  # BT.2020, DCI-P3 and Display P3


def needs_tone_mapping(frame: VideoFrame) -> bool:
    return frame.color_trc in (PQ, HLG) or frame.color_primaries in WIDE_GAMUTS
