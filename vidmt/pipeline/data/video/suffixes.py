"""Telling videos and pictures from other files by their names."""

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
    *(".flv", ".ogv", ".wmv", ".3gp", ".gif", ".mxf"),
}
PICTURE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"}
MEDIA_SUFFIXES = VIDEO_SUFFIXES | PICTURE_SUFFIXES


def video_stem(path: str) -> str | None:
    """None for anything but a video."""
    return _stem(path, VIDEO_SUFFIXES)


def media_stem(path: str) -> str | None:
    """None for anything but a video or a picture."""
    return _stem(path, MEDIA_SUFFIXES)


def is_picture(path: str) -> bool:
    return bool(_stem(path, PICTURE_SUFFIXES))


def _stem(path: str, suffixes: set[str]) -> str | None:
    """macOS's `._` companions have none."""
    stem, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return stem if dot + suffix.lower() in suffixes and not stem.startswith("._") else None
