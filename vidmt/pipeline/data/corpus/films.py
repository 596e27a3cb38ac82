"""A folder of films as a corpus: NAME.mkv beside NAME.en.srt and NAME.ja.srt."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vidmt.config import CorpusSettings
from vidmt.errors import VidmtError, some
from vidmt.pipeline.data.corpus.rows import Row
from vidmt.pipeline.data.listing import files_under
from vidmt.pipeline.data.subtitles.cues import SUBTITLE_SUFFIXES, Cue, read_subtitles
from vidmt.pipeline.data.subtitles.markup import join_lines
from vidmt.pipeline.data.subtitles.pairing import Pair, Pairing, distinct, pair_cues, span
from vidmt.pipeline.data.video.suffixes import VIDEO_SUFFIXES
from vidmt.progress import log, progress_bar

MAX_REPORTED_FILMS = 10
# Matroska's codes, which tools put into the names of the tracks that they extract.
THREE_LETTER_CODES = {
    **{"ara": "ar", "ces": "cs", "cze": "cs", "deu": "de", "ger": "de", "eng": "en", "spa": "es"},
    **{"fra": "fr", "fre": "fr", "hin": "hi", "ita": "it", "jpn": "ja", "kor": "ko", "por": "pt"},
    **{"rus": "ru", "tur": "tr", "zho": "zh", "chi": "zh"},
}


@dataclass
class _Film:
    stem: Path  # its path without a suffix
    videos: list[Path] = field(default_factory=list)
    tracks: list[Path] = field(default_factory=list)

    def video(self) -> Path:
        """A film that is absent keeps its sentences, and `fetch` counts its clips as missing."""
        return _only(self.videos, "the film") or Path(f"{self.stem}.mkv")

    def track(self, language: str) -> Path | None:
        """NAME.en.srt, or failing that NAME.en-GB.srt or NAME.eng.srt."""
        wanted = _subtags(language)
        tags = {file: _subtags(file.stem.rpartition(".")[2]) for file in self.tracks}
        exact = [file for file, tag in tags.items() if tag == wanted]
        narrower = [file for file, tag in tags.items() if tag[: len(wanted)] == wanted]
        wider = [file for file, tag in tags.items() if tag == wanted[:1]]
        return _only(exact or narrower or wider, f"the subtitles in '{language}'")


def film_files(folder: Path) -> list[Path]:
    """The videos and subtitles in a folder and below it."""
    suffixes = {*VIDEO_SUFFIXES, *SUBTITLE_SUFFIXES}
    files = map(Path, files_under(folder))
    return [f for f in files if f.suffix.lower() in suffixes and not f.name.startswith("._")]


def read_films(
    folder: Path, settings: CorpusSettings, report: Callable[[str], None] = log.warning
) -> Iterator[Row]:
    """A row for each pair of cues, at the source's times. `report` is told what was left out.

    Where no film has subtitles in the target language, each cue is a row without a translation.
    """
    films = _find_films(folder)
    sources = {name: file for name, film in films.items() if (file := film.track(settings.source))}
    if not sources:
        tracks = [file.name for film in films.values() for file in film.tracks]
        raise VidmtError(
            f"{folder}: expected NAME.mkv beside NAME.{settings.source}.srt and "
            f"NAME.{settings.target}.srt, as corpus.source and corpus.target name the languages, "
            f"but found {some(tracks) or 'no subtitles'}"
        )
    targets = {name: file for name in sources if (file := films[name].track(settings.target))}
    tally = _Tally(settings)
    with progress_bar("Pairing subtitles", len(targets)) as update:
        for name in targets or sources:
            cues = read_subtitles(sources[name]).cues
            if targets:
                pairing = pair_cues(cues, read_subtitles(targets[name]).cues)
            else:
                timed = [Pair([cue], []) for cue in distinct(cues) if cue.end > cue.start]
                pairing = Pairing(timed, [cue for cue in cues if cue.end <= cue.start], [])
            tally.add(name, pairing)
            file, video = sources[name].relative_to(folder), films[name].video().absolute()
            yield from (_row(name, file, video, pair) for pair in pairing.pairs)
            update(advance=1)
    notes = tally.notes()
    if not targets:
        notes.insert(0, f"No film has subtitles in '{settings.target}', so it has no translations.")
    lacking = [
        name
        for name, film in films.items()
        if name not in (targets or sources)
        and (film.videos or name in sources or film.track(settings.target))
    ]
    if lacking:
        notes.append(
            f"Passed over, for want of subtitles in '{settings.source}' or '{settings.target}': "
            f"{some(lacking)}."
        )
    if notes:
        report(f"{folder}: " + "\n".join(notes))


def _find_films(folder: Path) -> dict[str, _Film]:
    """By their paths within the folder, without a suffix."""
    files = film_files(folder)
    videos, tracks = defaultdict(list), defaultdict(list)
    for file in files:
        if file.suffix.lower() in VIDEO_SUFFIXES:
            videos[file.with_suffix("")].append(file)
        else:
            tracks[file.with_suffix("").with_suffix("")].append(file)
    return {
        stem.relative_to(folder).as_posix(): _Film(stem, videos[stem], tracks[stem])
        for stem in sorted({*videos, *tracks})
    }


def _subtags(language: str) -> list[str]:
    primary, *rest = re.split("[-_]", language.lower())
    return [THREE_LETTER_CODES.get(primary, primary), *rest]


def _only(files: list[Path], what: str) -> Path | None:
    if len(files) > 1:
        raise VidmtError(f"{files[0]} and {files[1].name} could both be {what}; move one away")
    return files[0] if files else None


def _row(name: str, file: Path, video: Path, pair: Pair) -> Row:
    """The times name the clip, so that editing one cue leaves the others' features in place."""
    start, end, *_ = span(pair.source)
    clip = f"{name.replace('/', '_')}_{round(start * 1000):08d}_{round(end * 1000):08d}"
    source, target = (join_lines(cue.text for cue in side) for side in pair)
    place = f"{file}, line {pair.source[0].line}"
    return Row(place, clip, [source], [target], str(video), start, end)


class _Tally:
    """What pairing left out or moved, in all and for the films where it was most."""

    def __init__(self, settings: CorpusSettings) -> None:
        self.source, self.target = settings.source, settings.target
        self.pairs = self.unpaired_source = self.unpaired_target = 0
        self.films: list[tuple[int, str]] = []

    def add(self, name: str, pairing: Pairing) -> None:
        pairs, source, target, rate, offsets = pairing
        self.pairs += len(pairs)
        self.unpaired_source += len(source)
        self.unpaired_target += len(target)
        notes = [
            f"{len(cues):,} unpaired in '{language}' ({_lines(cues)})"
            for language, cues in [(self.source, source), (self.target, target)]
            if cues
        ]
        if rate != 1:
            notes.append(f"the times in '{self.target}' multiplied by {rate:.4f}")
        if any(offsets):
            moves = some([f"{offset:+.1f} s" for offset in dict.fromkeys(offsets)])
            notes.append(f"'{self.target}' moved by {moves}")
        if notes:
            line = f"  {name}: {len(pairs):,} pairs; {'; '.join(notes)}"
            self.films.append((len(source) + len(target), line))

    def notes(self) -> list[str]:
        if not self.films:
            return []
        worst = [line for _, line in sorted(self.films, key=lambda film: -film[0])]
        return [
            f"{self.pairs:,} pairs of subtitles. Unpaired and left out: {self.unpaired_source:,} "
            f"cues in '{self.source}' and {self.unpaired_target:,} in '{self.target}'.",
            some(worst, MAX_REPORTED_FILMS, "\n"),
        ]


def _lines(cues: Sequence[Cue]) -> str:
    return f"line{'s' * (len(cues) > 1)} {some([str(cue.line) for cue in cues])}"
