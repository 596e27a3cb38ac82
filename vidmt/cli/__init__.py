"""The command line. Commands import their work when called, so that help appears at once."""

import gc
import os
import signal
import sqlite3
import sys
from typing import Annotated

import typer

import vidmt
from vidmt.cli import deploying, runs, scoring, start, steps, studies, translating, upkeep
from vidmt.errors import VidmtError
from vidmt.interrupts import Interrupt, handled_by
from vidmt.redaction import redact
from vidmt.storage.locations import storage_errors

INTERRUPTED = 128 + signal.SIGINT  # the status with which typer exits on a KeyboardInterrupt

PANELS = {
    "Start": (start.demo, start.init),
    "Pipeline": (steps.run, steps.fetch, steps.extract, steps.train, steps.evaluate),
    "Features from and for other tools": (steps.import_, steps.export),
    "Did the video help?": (studies.report, studies.study, studies.review),
    "Text": (translating.translate, scoring.score, scoring.compare, translating.mask),
    "Deployments": (deploying.serve, deploying.deploy),
    "Upkeep": (runs.runs, upkeep.status, upkeep.verify, upkeep.doctor, upkeep.gc),
}

app = typer.Typer(
    help="Video-guided machine translation: from clips and captions to a scored translator.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, commands in PANELS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"vidmt {vidmt.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    gc.set_threshold(200_000)  # a corpus is millions of tuples, and none of them is garbage
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    interrupt = Interrupt()
    try:
        with handled_by(interrupt):
            app(prog_name="vidmt")
    except (KeyboardInterrupt, SystemExit) as ending:
        if isinstance(ending, SystemExit) and ending.code != INTERRUPTED:
            raise
        print("Stopped. Finished work is kept, and the same command carries on.", file=sys.stderr)
        sys.exit(128 + (interrupt.signal or signal.SIGINT))
    except (VidmtError, sqlite3.Error, *storage_errors()) as error:  # type: ignore[misc]
        sys.exit(redact(f"error: {_cause(error)}"))
    finally:
        gc.freeze()  # else Python would search all that is left for cycles before it exits


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror or error}"
    if isinstance(error, sqlite3.Error):
        return f"the workspace's ledger.sqlite: {error}"
    return str(error) if isinstance(error, VidmtError) else f"S3: {error}"
