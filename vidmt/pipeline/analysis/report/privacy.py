"""Keeping a machine's folders and a URL's secrets out of a page that may be shared."""

import re
from collections.abc import Iterable
from itertools import takewhile

from vidmt.redaction import redact

# From the start of a path or URL to its last slash. "owner/model" and "clips/a.mp4" are neither.
FOLDERS = re.compile(r"(?<![\w.~/-])(?:[a-z][a-z0-9+.-]*:/|~\w*|\.\.)?/(?:(?!, | = ).)*/")
ROOTED = re.compile(r"/|~\w*/|\.\./|[a-z][a-z0-9+.-]*://")


def without_folders(setting: str) -> str:
    """A setting, or a label made of settings, with each path cut down to its last name."""
    return FOLDERS.sub("…/", re.sub(r"/+(?=$|[,)])", "", redact(setting)))


def shown_ids(clips: Iterable[str]) -> dict[str, str]:
    """Ids that are whole paths lose the folders that all of them share, and so stay distinct."""
    names = {clip: redact(clip) if "://" in clip else clip for clip in clips}
    folders = [name.split("/")[:-1] for name in names.values() if ROOTED.match(name)]
    levels = takewhile(lambda level: len({*level}) == 1, zip(*folders, strict=False))
    shared = "".join(f"{level[0]}/" for level in levels)
    return {
        clip: name.removeprefix(shared) if ROOTED.match(name) else name
        for clip, name in names.items()
    }
