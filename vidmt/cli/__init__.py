"""The command line. Commands import their work when called, so that help appears at once."""

import gc
import os
import sqlite3
import sys

import typer

from vidmt.cli import deploying, start, steps, studies, translating, upkeep
from vidmt.errors import VidmtError
from vidmt.storage.locations import storage_errors

PANELS = {
    "Start": (start.demo, start.init),
    "Pipeline": (steps.run, steps.fetch, steps.extract, steps.import_, steps.train, steps.evaluate),
    "Did the video help?": (studies.report, studies.study, studies.review),
    "Text": (translating.translate, translating.score, translating.mask),
    "Deployments": (deploying.serve, deploying.deploy),
    "Upkeep": (upkeep.status, upkeep.verify, upkeep.doctor, upkeep.gc),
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


def main() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    gc.set_threshold(200_000)  # a corpus is millions of tuples, and none of them is garbage
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="vidmt")
    except VidmtError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {where}{error.strerror or error}")
    except storage_errors() as error:
        sys.exit(f"error: S3: {error}")
    except sqlite3.Error as error:
        sys.exit(f"error: the workspace's ledger.sqlite: {error}")
