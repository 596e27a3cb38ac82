"""Which names are those of videos and pictures."""

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
    *(".flv", ".ogv", ".wmv", ".3gp", ".gif", ".mxf"),
}
PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}
MEDIA_SUFFIXES = VIDEO_SUFFIXES | PICTURE_SUFFIXES


def suffix_of(name: str) -> str:
    """In lower case. A `Path` for each of a million names would take seconds."""
    _, dot, suffix = name.rpartition(".")
    return f".{suffix.lower()}" if dot and "/" not in suffix else ""


def media_stem(name: str) -> str | None:
    """`test_0` for `clips/test_0.mp4`; None unless the name is a video's or a picture's."""
    if suffix_of(name) not in MEDIA_SUFFIXES:
        return None
    return name.rpartition("/")[2].rpartition(".")[0]
