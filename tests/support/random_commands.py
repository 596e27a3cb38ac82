"""Random commands and kills in a folder full of someone else's files.

A longer run, with flows too: `python -m tests.support.random_commands SEEDS COMMANDS`.
"""

import random
import shutil
import signal
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.support.forks import command
from tests.support.server import Server
from tests.support.videos import clock_video
from tests.support.workspaces import write_rows
from vidmt.pipeline.workspace import Workspace

SETTINGS = """
[corpus]
train = "{url}/train.jsonl"
[videos]
sources = ["clips"]
mirror_url = "{url}"
youtube_url = "{url}/{{id}}"
[features.appearance]
model = "test_resnet"
weights = "random"
size = 32
[features.motion]
model = "imported"
[translator]
model = "vgt-shallow"
streams = ["motion"]
size = "small"
[training]
steps = 1
[search]
beam = 1
[study]
twin = false
"""
FOREIGN = {
    ".locks": ["features/lock", "downloads/lock", "mine"],
    ".prefect": ["profiles.toml", "prefect.db", "storage/result", "ui/v2/index.html"],
    ".trained": ["state.json"],
    "captions": ["train.jsonl"],
    "downloads": [".scratch/notes.txt", ".film.partial", "film.mp4"],
    "features": ["__init__.py", "motion/zarr.json"],
    "report": ["index.html", "summary.json", "clips/talk.jpg"],
    "reviews": ["sheet.json"],
    "runs": ["LATEST", "1/run.json", "Jan02_host/events.out.tfevents.1"],
    "studies": ["grid/results.json", "grid/table.csv", "grid/table.md"],
    "ledger.sqlite": [""],
    "workspace-id": [""],
    "missing.csv": [""],
}


def foreign_files(folder, names=FOREIGN):
    """Write someone else's files under these names, and give each one's bytes."""
    files = [folder / name / inside for name in names for inside in FOREIGN[name]]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".sqlite":
            with closing(sqlite3.connect(file)) as accounts:
                accounts.execute("CREATE TABLE payments (amount)")
        else:
            file.write_text(f'{{"mine": "{file.name}"}}')
    return {file: file.read_bytes() for file in files}


def changed(files):
    return [file for file, old in files.items() if not file.is_file() or file.read_bytes() != old]


def make_workspace(folder, server):
    folder.mkdir(exist_ok=True)
    (folder / "vidmt.toml").write_text(SETTINGS.format(url=server.url))
    server.files["c.mp4"] = clock_video(folder / "served.mp4", 1, 9).read_bytes()
    rows = [{"clip": "a"}, {"clip": "b"}, {"clip": "c", "url": f"{server.url}/c.mp4"}]
    write_rows(folder / "rows", [row | {"source": "A bin.", "target": "箱子。"} for row in rows])
    server.files["train.jsonl"] = (folder / "rows").read_bytes()
    for start, clip in enumerate("ab"):
        clock_video(folder / f"clips/{clip}.mp4", 1, start)
    return folder


def stored_clips(folder):
    workspace = Workspace.open(folder)
    return {name: set(dict(workspace.store(name))) for name in workspace.store_names()}


class Session:
    def __init__(self, folder, seed, flows):
        self.folder, self.draw, self.flows = folder, random.Random(seed), flows
        # Even seeds take every name. With the others, vidmt has folders of the usual names too.
        names = [name for name in FOREIGN if seed % 2 == 0 or self.draw.random() < 0.4]
        self.foreign = foreign_files(folder, names)
        self.stores, self.endings = {}, Counter()

    def new_features(self, clips):
        shutil.rmtree(inputs := self.folder / "arrays", ignore_errors=True)
        inputs.mkdir()
        for clip in clips:
            np.save(inputs / clip, np.full((2, 4), self.draw.random()))
        return ["import", "motion", inputs]

    def any_command(self):
        draw, sheet = self.draw, self.folder / f"sheet{self.endings.total()}.csv"
        other = draw.choice([[], ["--set=features.motion.model=imported:other"]])
        choices = [
            *[self.new_features(draw.sample("abcdef", 2)) + other] * 4,
            *[["gc", "--yes", *other]] * 3,
            ["gc", "--yes", draw.choice([*self.stores]), *draw.choice([[], ["--force"]])],
            ["extract", f"--set=features.appearance.size={draw.choice([32, 48])}"],
            ["fetch"],
            ["train", f"--set=training.seed={draw.randrange(2)}"],
            ["report"],
            ["review", "write", sheet, "--kind=post-edit"],
            ["verify", "--repair"],
            ["status", "--missing", self.folder / "missing.csv"],
            ["init"],
        ]
        return draw.choice(choices + [["run"], ["study"], ["fetch", "--flow"]] * self.flows)

    def run(self, *arguments, **options):
        ended = command(*arguments, "-C", self.folder, **options)
        self.endings[ended.status] += 1
        assert changed(self.foreign) == [], arguments
        before, self.stores = self.stores, stored_clips(self.folder)
        for name, clips in before.items():
            assert name in arguments or clips <= self.stores.get(name, set()), arguments

    def drop_a_file(self):
        folders = sorted(each for each in self.folder.rglob("*") if each.is_dir())
        ours = [each for each in folders if not {"arrays", ".scratch", "ui"} & {*each.parts}]
        file = self.draw.choice(ours) / f"notes{len(self.foreign)}.txt"
        file.write_text("mine")
        self.foreign[file] = b"mine"

    def repair_while_away(self):
        stores = Workspace.open(self.folder).stores
        away = self.draw.choice(sorted([stores, *stores.glob("*-*"), *stores.glob("*/part-*")]))
        away.rename(elsewhere := self.folder.with_suffix(".away"))
        command("verify", "--repair", "-C", self.folder)
        elsewhere.rename(away)
        self.run("gc", "--yes")

    def play(self, commands):
        """Give how often each exit status came."""
        for arguments in (self.new_features("abc"), ["fetch"], ["train"], ["report"]):
            self.run(*arguments)
        for _ in range(commands):
            self.drop_a_file()
            if self.draw.random() < 0.15:
                self.repair_while_away()
            kind = self.draw.choice([None, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
            strike = kind and (kind, int(self.draw.expovariate(1 / 10)) + 1)
            self.run(*self.any_command(), status=None, signal_at=strike)
            if not self.stores:
                self.run(*self.new_features("abc"))
        self.run("verify", "--repair")
        self.run("verify")
        return self.endings


def play(folder, seed, commands, flows=False):
    with Server() as server:
        return Session(make_workspace(folder, server), seed, flows).play(commands)


if __name__ == "__main__":
    for number in range(int(sys.argv[1])):
        with tempfile.TemporaryDirectory() as scratch:
            endings = play(Path(scratch, "work"), number, int(sys.argv[2]), flows=True)
            print(f"Seed {number}: exit statuses {dict(endings)}", flush=True)
