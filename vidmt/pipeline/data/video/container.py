"""Opening a video file safely, and the limits on what is opened."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from vidmt.errors import ClipError
from vidmt.records import Reason

MAX_SIDE_PIXELS = 8192
MAX_ASPECT_RATIO = 20
MAX_HOURS = 12

# No playlists: a file must not be able to make the decoder open other files or addresses.
FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,gif,mxf,dv,rm,h264,hevc,m4v,yuv4mpegpipe"


@contextmanager
def clip_errors() -> Iterator[None]:
    """Whatever goes wrong inside the block becomes a `ClipError`, and so costs only one clip."""
    try:
        yield
    except ClipError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        if error.errno == errno.EPERM and isinstance(error, av.FFmpegError):  # its generic failure
            raise ClipError(Reason.CORRUPT, "cannot be decoded") from None
        raise ClipError(Reason.NOT_FOUND, str(error.strerror)) from None
    except MemoryError:
        raise ClipError(Reason.SETUP, "there is not enough memory to decode it") from None
    except av.FFmpegError as error:
        raise ClipError(Reason.CORRUPT, f"cannot be decoded: {error.strerror}") from None
    except Exception as error:  # the file may be fine, so it is tried again by the next run
        message = f"cannot be decoded: {type(error).__name__}: {error}"
        raise ClipError(Reason.SETUP, message) from error


@contextmanager
def open_video(path: str) -> Iterator[tuple[InputContainer, VideoStream]]:
    with clip_errors():
        if Path(path).is_file() and not Path(path).stat().st_size:
            raise ClipError(Reason.CORRUPT, "the file is empty")
        options = {"format_whitelist": FORMATS, "protocol_whitelist": "file"}
        with av.open(path, container_options=options, metadata_errors="replace") as container:
            cover = av.stream.Disposition.attached_pic
            streams = [each for each in container.streams.video if not each.disposition & cover]
            if not streams or streams[0].codec_context is None:
                raise ClipError(Reason.CORRUPT, "the file has no video stream that can be decoded")
            stream = streams[0]
            check_size(stream.codec_context.width, stream.codec_context.height)
            check_duration((container.duration or 0) / av.time_base)
            stream.codec_context.thread_count = 1  # clips are decoded side by side instead
            yield container, stream


def check_size(width: int, height: int) -> None:
    longer, shorter = max(width, height), min(width, height)
    if longer > MAX_SIDE_PIXELS or longer > MAX_ASPECT_RATIO * shorter:
        raise ClipError(
            Reason.TOO_LARGE,
            f"{width}x{height} is over the limit of {MAX_SIDE_PIXELS} pixels a side, "
            f"or of {MAX_ASPECT_RATIO} to 1",
        )


def check_duration(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise ClipError(
            Reason.TOO_LARGE, f"{seconds / 3600:.1f} h is over the limit of {MAX_HOURS} h"
        )
