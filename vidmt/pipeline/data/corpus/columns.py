"""Which of a table's columns hold the clip, the sentences, the video and the times."""

import re
from collections.abc import Sequence
from pathlib import Path

from vidmt.config import CorpusSettings
from vidmt.errors import VidmtError, some

# For each column, groups of names. A later group counts only if the table has none of an earlier.
TIME_NAMES = "{0}_time time_{0} {0}_s {0}_sec {0}_secs {0}_seconds {0}_time_s {0}_timestamp"
USUAL_NAMES = {
    "clip": ["clip clip_id video_id", "clip_name video_name youtube_id vid video", "id"],
    "source": [
        "source src {code}",
        "source_text source_sentence src_text {code}_text text_{code} {code}_sentence "
        "sentence_{code} {code}_caption caption_{code} {language}",
        "sentence text caption original",
    ],
    "target": [
        "target tgt {code}",
        "target_text target_sentence tgt_text trg {code}_text text_{code} {code}_sentence "
        "sentence_{code} {code}_caption caption_{code} {language}",
        "translation",
        "reference",
    ],
    "contrast": ["contrast"],
    "path": ["path", "video_path file_path video_file clip_path", "file file_name"],
    "url": ["url", "video_url youtube_url", "link"],
    "start": ["start", f"{TIME_NAMES.format('start')} clip_start begin begin_time"],
    "end": ["end", f"{TIME_NAMES.format('end')} clip_end stop stop_time"],
}
LANGUAGES = {
    **{"ar": "arabic", "cs": "czech", "de": "german", "en": "english", "es": "spanish"},
    **{"fr": "french", "hi": "hindi", "it": "italian", "ja": "japanese", "ko": "korean"},
    **{"pt": "portuguese", "ru": "russian", "tr": "turkish", "zh": "chinese"},
}


class Columns:
    """Matches headers to columns, and remembers which names were left unread."""

    def __init__(self, settings: CorpusSettings) -> None:
        self.settings = settings
        self._given = {  # further references are "target[1]" and so on
            f"{column}[{at}]" if at else column: name
            for column, names in settings.columns.items()
            for at, name in enumerate([names] if isinstance(names, str) else names)
        }
        self._ranks = {name: self._ranked_names(name) for name in USUAL_NAMES | self._given}
        self._seen: set[str] = set()
        self._unread: dict[str, Path] = {}

    def is_header(self, names: Sequence[str]) -> bool:
        keys = {*map(_key, names)}
        return not any(keys.isdisjoint(self._ranks[column]) for column in ("clip", "source"))

    def positions(self, file: Path, header: Sequence[str], keyed: bool = False) -> dict[str, int]:
        """Where in a row each of our columns is. A `keyed` row has its clip's id outside it."""
        keys = [*map(_key, header)]
        self._seen.update(keys)
        positions = {}
        for column, ranks in self._ranks.items():
            best = min((ranks[key] for key in keys if key in ranks), default=-1)
            found = [at for at, key in enumerate(keys) if ranks.get(key) == best]
            if column == "clip" and keyed:
                continue
            if column == "clip" and sorted(keys[at] for at in found) == ["clipid", "videoid"]:
                positions["video"], found = keys.index("videoid"), [keys.index("clipid")]
            if len(found) > 1:
                names = " and ".join(repr(header[at].strip()) for at in found)
                raise VidmtError(
                    f"{file}: the columns {names} both mean '{column}'; "
                    f"choose one with corpus.columns.{column}"
                )
            if found:
                positions[column] = found[0]
        for at, name in enumerate(header):
            if name.strip() and at not in positions.values():
                self._unread.setdefault(name.strip(), file)
        return positions

    def check_given_names(self) -> None:
        """After the last table, since the splits may differ in their headers."""
        references = {c: name for c, name in self._given.items() if c.startswith("target")}
        # A corpus may come without translations, but not with only some of those that are named.
        optional = references if self._seen.isdisjoint(map(_key, references.values())) else {}
        for column, name in self._given.items():
            if self._seen and name and _key(name) not in self._seen and column not in optional:
                raise VidmtError(f"corpus.columns.{column}: no table has a column {name!r}")

    def unread_warning(self) -> str | None:
        if not self._unread:
            return None
        files = some([*map(str, dict.fromkeys(self._unread.values()))])
        return (
            f"These columns of {files} are not read: {some([*self._unread], 20)}. "
            "To use one, name it in corpus.columns."
        )

    def _ranked_names(self, column: str) -> dict[str, int]:
        given = self._given.get(column)
        if given == "":
            return {}
        code = self.settings.source if column == "source" else self.settings.target
        taken = {*map(_key, self._given.values())}
        ranks = {
            _key(name): rank
            for rank, names in reversed([*enumerate(USUAL_NAMES.get(column, []), start=1)])
            for name in names.format(code=code, language=LANGUAGES.get(code, code)).split()
            if _key(name) not in taken
        }
        return ranks | ({_key(given): 0} if given else {})


def _key(name: str) -> str:
    """`Start time`, `start_time` and `startTime` are one name."""
    return re.sub(r"[\W_]", "", name.casefold()) or name.strip()
