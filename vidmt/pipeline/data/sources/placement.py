"""Which seconds of a file are the clip: the file may be the clip itself or the whole video."""

from vidmt.errors import ClipError
from vidmt.records import Clip, Reason

MIN_SHARE = 0.5  # a video may end before its clip does
EXACT_SECONDS = 0.5
LOOSE_SECONDS = 2.5  # a cut without re-encoding runs over to the nearest keyframes


def lasts_like(clip: Clip, seconds: float) -> bool:
    length = (clip.end or 0) - (clip.start or 0)
    return MIN_SHARE * length <= seconds <= length + LOOSE_SECONDS


def place(
    clip: Clip, seconds: float, kind: str = "auto", named_as_whole: bool = False
) -> tuple[float, float | None]:
    """The start and end in a file that lasts `seconds`; `kind` is `videos.local_files`."""
    if clip.start is None or clip.end is None:
        return 0.0, None
    length = clip.end - clip.start
    as_clip = kind != "whole" and lasts_like(clip, seconds)
    as_whole = kind != "clips" and seconds >= clip.start + MIN_SHARE * length
    exact = abs(seconds - length) <= EXACT_SECONDS
    if as_clip and (exact or clip.start == 0):
        return 0.0, length
    if as_whole and (named_as_whole or not as_clip):
        return clip.start, clip.end
    wanted = f"seconds {clip.start:g} to {clip.end:g}"
    if as_whole:
        raise ClipError(
            Reason.AMBIGUOUS,
            f"at {seconds:.1f} s it may be {wanted} loosely cut, or the whole video; "
            "set videos.local_files to 'clips' or 'whole'",
        )
    if as_clip:
        return 0.0, None  # nothing says at which end it runs over, so all of it is kept
    raise ClipError(Reason.WRONG_LENGTH, f"at {seconds:.1f} s it neither is nor holds {wanted}")


def place_frames(clip: Clip, kind: str, named_as_whole: bool) -> tuple[float, float | None]:
    """Frames carry no times, so a folder of them can be a clip, but no clip can be cut from it."""
    if clip.start is None or clip.end is None:
        return 0.0, None
    if kind == "whole" or (kind == "auto" and named_as_whole):
        raise ClipError(
            Reason.AMBIGUOUS,
            f"frames do not tell which are seconds {clip.start:g} to {clip.end:g}; "
            "if the folder holds just those, set videos.local_files to 'clips'",
        )
    return 0.0, clip.end - clip.start
