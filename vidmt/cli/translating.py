"""Commands that take text and give text."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vidmt.cli.options import HERE, Folder, Json, Overrides, Split, open_workspace
from vidmt.cli.output import show
from vidmt.errors import VidmtError
from vidmt.text_files import read_lines, read_standard_input


def translate(
    text: Annotated[
        str | None, Argument(help="A sentence; else --input or standard input.")
    ] = None,
    folder: Folder = HERE,
    overrides: Overrides = None,
    input_file: Annotated[
        Path | None, Option("--input", help="A sentence on each line, or subtitles.")
    ] = None,
    video: Annotated[
        Path | None, Option(help="A video for all the sentences, or the subtitles' film.")
    ] = None,
    clip: Annotated[str | None, Option(help="A stored clip for all the sentences.")] = None,
    clips: Annotated[Path | None, Option(help="A clip id for each line of the input.")] = None,
    runs: Annotated[
        list[str] | None, Option("--run", help="Else the latest; repeat for an ensemble.")
    ] = None,
    n_best: Annotated[
        int, Option(min=1, max=100, help="Print line, score and text of the N best.")
    ] = 1,
    submission: Annotated[
        Path | None, Option(help="Write a split as the VATEX challenge's JSON.")
    ] = None,
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Translate sentences or subtitles, with a stored clip, a new video file or neither."""
    from vidmt.pipeline.data.subtitles.cues import are_subtitles, parse_subtitles
    from vidmt.pipeline.translation.translate.submission import write_submission
    from vidmt.pipeline.translation.translate.translator import Translator

    _at_most_one({"TEXT": text, "--input": input_file, "--submission": submission})
    _at_most_one({"--video": video, "--clip": clip, "--clips": clips, "--submission": submission})
    translator = Translator(open_workspace(folder, overrides, need_config=not runs), runs or [])
    if submission:
        written = write_submission(translator, submission, split)
        show(written, as_json, lambda w: print(f"Wrote {w.sentences:,} translations to {w.file}."))
        return
    sentences = text.split("\n") if text is not None else _lines(input_file)
    name = str(input_file or "the input")
    track = parse_subtitles(sentences, name) if are_subtitles(sentences, name) else None
    if track:
        sentences = [cue.text for cue in track.cues]
    ids = [line.strip() for line in read_lines(clips)] if clips else [clip] * len(sentences)
    if len(ids) != len(sentences):
        raise VidmtError(f"{clips} has {len(ids):,} lines, but the input has {len(sentences):,}")
    if track:
        found = translator.n_best_cues(track, n_best, video, ids)
    else:
        found = translator.n_best(sentences, n_best, [video] * len(sentences), ids)
    if as_json:
        rows: list[dict[str, object]] = [
            {"source": source, "translation": each[0].text, "n_best": [e._asdict() for e in each]}
            for source, each in zip(sentences, found, strict=True)
        ]
        for row, cue in zip(rows, track.cues if track else [], strict=False):
            row.update(start=cue.start, end=cue.end)
        show(rows, as_json, print)
    elif n_best == 1 and track:
        sys.stdout.write(track.with_texts([best.text for best, *_ in found]))
    elif n_best == 1:
        sys.stdout.writelines(best.text + "\n" for best, *_ in found)
    else:
        for line, each in enumerate(found, start=1):
            sys.stdout.writelines(f"{line}\t{score:.4f}\t{text}\n" for text, score in each)


def _at_most_one(options: dict[str, object]) -> None:
    given = [name for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise VidmtError(f"give only one of {' and '.join(given)}")


def _lines(file: Path | None) -> list[str]:
    return read_standard_input() if file is None or str(file) == "-" else read_lines(file)


def mask(
    kind: Annotated[str, Argument(help="color, noun, verb or progressive:N.")],
    file: Annotated[Path | None, Argument(help="English lines; else standard input.")] = None,
    folder: Folder = HERE,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Print each line tokenised and masked, as in Yang et al."""
    from vidmt.pipeline.data.corpus.rows import check_length
    from vidmt.pipeline.translation.text.masks import apply_mask

    lines = _lines(file)
    for number, line in enumerate(lines, start=1):
        check_length(line, f"{file or 'standard input'}, line {number}")
    show(
        apply_mask(kind, lines),
        as_json,
        lambda masked: sys.stdout.writelines(f"{m}\n" for m in masked),
    )
