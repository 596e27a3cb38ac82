"""Commands that judge translations, wherever they were made."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from vidmt.cli import views
from vidmt.cli.options import (
    HERE,
    CometModel,
    Folder,
    Json,
    Limit,
    Metrics,
    Overrides,
    Split,
    open_workspace,
)
from vidmt.cli.output import show
from vidmt.errors import VidmtError

Language = Annotated[str | None, Option(help="Of the references; else their script decides.")]
Source = Annotated[Path | None, Option(help="The source sentences, which COMET needs.")]
Tokenize = Annotated[
    str | None, Option(help="sacreBLEU's 13a, char, zh, intl, none...; else by the language.")
]


def score(
    hypotheses: Path,
    references: Annotated[list[Path], Argument(help="A file for each reference.")],
    language: Language = None,
    tokenize: Tokenize = None,
    metrics: Metrics = None,
    comet_model: CometModel = None,
    source: Source = None,
    folder: Folder = HERE,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """BLEU, chrF and COMET of line-aligned files."""
    from vidmt.pipeline.translation.evaluate.comet import requested_comet
    from vidmt.pipeline.translation.evaluate.files import ReferenceFiles, score_files

    files = ReferenceFiles(references, source, language=language)
    comet = requested_comet(metrics or [], comet_model)
    show(score_files(hypotheses, files, tokenize, comet), as_json, views.score)


def compare(
    systems: Annotated[
        list[str], Argument(help="Runs, or files of translations. The first is the baseline.")
    ],
    folder: Folder = HERE,
    overrides: Overrides = None,
    split: Split = None,
    table_format: Annotated[
        Literal["plain", "markdown", "latex", "csv"], Option("--format", case_sensitive=False)
    ] = "plain",
    tokenize: Tokenize = None,
    metrics: Metrics = None,
    comet_model: CometModel = None,
    limit: Limit = None,
    references: Annotated[
        list[Path] | None,
        Option("--reference", help="References in place of a workspace's split; repeatable."),
    ] = None,
    clips: Annotated[
        Path | None, Option(help="With --reference, each line's clip id; else each is its own.")
    ] = None,
    source: Source = None,
    language: Language = None,
    as_json: Json = False,
) -> None:
    """Score runs and files of translations side by side, with significance by clip."""
    if references:
        from vidmt.pipeline.analysis.compare.scoring import compare_files
        from vidmt.pipeline.translation.evaluate.comet import requested_comet
        from vidmt.pipeline.translation.evaluate.files import ReferenceFiles

        _refuse({"--split": split, "--limit": limit}, "is for a workspace, not for --reference")
        files = ReferenceFiles(references, source, clips, language)
        result = compare_files(
            systems, files, tokenize, requested_comet(metrics or [], comet_model)
        )
    else:
        from vidmt.pipeline.api import Pipeline

        _refuse({"--clips": clips, "--source": source, "--language": language}, "needs --reference")
        result = Pipeline(open_workspace(folder, overrides), limit=limit).compare(
            *systems, split=split, metrics=metrics or [], comet_model=comet_model, tokenize=tokenize
        )
    show(result, as_json, lambda each: sys.stdout.write(each.table(table_format)))


def _refuse(options: dict[str, object], cause: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise VidmtError(f"{name} {cause}")
