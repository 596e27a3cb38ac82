"""A workspace's runs, and finding the one that a user means."""

import re
from dataclasses import dataclass
from pathlib import Path

from vidmt.errors import VidmtError, some, unknown
from vidmt.progress import log
from vidmt.storage.files import write_bytes
from vidmt.storage.run import DESCRIPTION, Run

ALIAS = re.compile(r"\w[\w.+-]{0,99}")


@dataclass
class Runs:
    folder: Path

    def all(self) -> list[Run]:
        """Other tools also write `runs/*/run.json`, but without vidmt's format number."""
        files = sorted(self.folder.glob(f"*/{DESCRIPTION}"))
        return [Run(file.parent) for file in files if b'"vidmt_format"' in file.read_bytes()]

    @property
    def default(self) -> Run | None:
        """The run last asked of `train`; if that is gone, the newest that remains."""
        if (marked := self._marked) and marked.finished:
            return marked
        finished = [run for run in self.all() if run.finished]
        twins = {twin.name for run in finished if (twin := run.twin)}
        return max(
            finished,
            key=lambda run: (not run.spec.limit, run.name not in twins, run.modified),
            default=None,
        )

    def make_default(self, run: Run) -> None:
        """A trial with `--limit` never displaces a run on the whole corpus."""
        present, marked = self.default, self._marked
        if run.spec.limit and present and not present.spec.limit:
            log.info(f"{present.name} stays the default run, since {run.name} has a --limit.")
        elif not marked or marked.name != run.name:
            write_bytes(self.folder / "LATEST", run.name.encode())

    @property
    def unmarked(self) -> bool:
        """Whether no run that was asked of `train` is left."""
        return not ((marked := self._marked) and marked.finished)

    @property
    def _marked(self) -> Run | None:
        file = self.folder / "LATEST"
        return Run(self.folder / file.read_text().strip()) if file.exists() else None

    def find(self, name: str | Path | None = None) -> Run:
        """A finished run, by its folder, a name that it was given, or a unique part of its own."""
        if name is None:
            if not (run := self.default):
                raise VidmtError(f"{self.folder} holds no finished run; run `vidmt train`")
            if (marked := self._marked) and marked.name != run.name:
                log.warning(f"The latest run, {marked.name}, is gone; using {run.name}.")
            return run
        folders = (Run(self.folder / name), Run(Path(name).absolute()))
        run = next((each for each in folders if each.started), None) or self.named(str(name))
        if not run.finished:
            raise VidmtError(f"{run.folder} is unfinished; `vidmt train` resumes it")
        return run

    def named(self, name: str, partly: bool = True) -> Run:
        """One of this workspace's runs, finished or not. Its hash counts as its whole name."""
        runs = self.all()
        found = [run for run in runs if name in (run.name, run.name[-8:], *run.aliases)]
        found = found or [run for run in runs if partly and name and name in run.name]
        if len(found) > 1:
            raise VidmtError(f"'{name}' fits several runs: {some([run.name for run in found])}")
        if not found:
            raise unknown("run", name, (each for run in runs for each in (run.name, *run.aliases)))
        return found[0]

    def check_alias(self, alias: str, run: Run) -> None:
        if not ALIAS.fullmatch(alias):
            raise VidmtError(f"--name {alias!r}: use letters, digits, '.', '+', '-' and '_'")
        for other in self.all():
            if other.name != run.name and alias in (other.name, *other.aliases):
                raise VidmtError(
                    f"'{alias}' already names {other.name}, whose settings or data differ; "
                    f"choose another name, or remove that run with `vidmt runs rm {alias}`"
                )
