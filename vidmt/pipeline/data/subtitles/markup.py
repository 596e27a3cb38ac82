"""A cue's text without its styling, and a translation inside the styling of the whole cue."""

import html
import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

from pysubs2 import SSAEvent

HTML_TAG = re.compile(r"</?[a-zA-Z][^<>\n]*>|<\d[\d:.]+>")  # or WebVTT's time of a single word
TAG = re.compile(rf"({HTML_TAG.pattern}|\{{\\[^{{}}]*\}})")  # SubRip borrows SubStation's overrides
TAG_NAME = re.compile(r"</?([a-zA-Z]+)")
READING_AID = re.compile(r"<(r[tp])\b[^<>]*>[^<]*(?:</\1>)?")  # furigana
ENTITY = re.compile(r"&#?\w+;")
OVERRIDE_BLOCK = re.compile(r"(\{[^{}]*\})")
OVERRIDE = re.compile(r"\\(fn|r|\d?[a-zA-Z]+)(?:\((?:[^()]|\([^()]*\))*\)|[^\\}]*)")
INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\ufeff]")
SPACES = re.compile("[ \t\xa0]+")


def plain_text(text: str, substation: bool) -> str:
    """What a viewer reads, on one line."""
    if substation:
        text = SSAEvent(text=text).plaintext
    else:
        text = TAG.sub("", READING_AID.sub("", text)).replace(r"\N", "\n").replace(r"\h", " ")
        text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return join_lines(SPACES.sub(" ", INVISIBLE.sub("", text)).splitlines())


def join_lines(lines: Iterable[str]) -> str:
    """With spaces, except in Chinese and Japanese."""
    parts = [part for line in lines if (part := line.strip())]
    return "".join(parts[:1]) + "".join(
        after if _is_unspaced(before[-1]) or _is_unspaced(after[0]) else f" {after}"
        for before, after in pairwise(parts)
    )


def _is_unspaced(character: str) -> bool:
    wide = unicodedata.east_asian_width(character) in ("W", "F")
    emoji = unicodedata.category(character) == "So"
    return wide and not emoji and "HANGUL" not in unicodedata.name(character, "")


def styled_like(original: str, translation: str, substation: bool) -> str:
    """The styling of single words is lost, for nothing says which words translate them."""
    if substation:
        return _lasting_overrides(original) + translation
    opened = _enclosing_tags(original)
    closed = [f"</{name}>" for name in reversed(opened) if f"</{name}>" in original.lower()]
    overrides = _lasting_overrides(HTML_TAG.sub("", original))
    return "".join([overrides, *opened.values(), translation, *closed])


def _lasting_overrides(text: str) -> str:
    """The overrides before the first word that hold until the last, such as a position."""
    parts = OVERRIDE_BLOCK.split(text)
    words = [number for number in range(0, len(parts), 2) if parts[number].strip()] or [0]
    leading, inner = "".join(parts[1 : words[0] : 2]), "".join(parts[words[0] + 1 : words[-1] : 2])
    changed = {each[1] for each in OVERRIDE.finditer(inner)}
    kept = "".join(each[0] for each in OVERRIDE.finditer(leading) if each[1] not in changed)
    return f"{{{kept}}}" if kept else ""


def _enclosing_tags(text: str) -> dict[str, str]:
    """The tags that are open at every word, by name."""
    current: dict[str, str] = {}
    always: dict[str, str] | None = None
    for number, part in enumerate(TAG.split(text)):
        if number % 2 == 0:
            if part.strip():
                before = current if always is None else always
                always = {name: tag for name, tag in before.items() if current.get(name) == tag}
        elif name := TAG_NAME.match(part):
            current.pop(name[1].lower(), None)
            if not part.startswith("</"):
                current[name[1].lower()] = part
    return {name: tag for name, tag in (always or {}).items() if name != "ruby"}
