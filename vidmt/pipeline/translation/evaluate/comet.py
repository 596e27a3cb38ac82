"""COMET, through its own command, for it needs older versions of numpy and transformers."""

import json
import math
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vidmt.errors import VidmtError, unknown
from vidmt.pipeline.translation.evaluate.metrics import Metric, Systems
from vidmt.records import Sentence, short_hash

DEFAULT_MODEL = "Unbabel/wmt22-comet-da"
COMMAND, COMMAND_VARIABLE = "comet-score", "VIDMT_COMET_SCORE"
METRICS = ("bleu", "chrf", "comet")  # the first two are given in any case

Triple = tuple[str, str, str]  # a source, its translation and one reference


def requested_comet(
    metrics: Sequence[str], model: str | None, device: str = "auto"
) -> "Comet | None":
    """What `--metric` and `--comet-model` ask for."""
    names = [name.lower() for name in ([metrics] if isinstance(metrics, str) else metrics)]
    for name in names:
        if name not in METRICS:
            raise unknown("metric", name, METRICS)
    return Comet(model or DEFAULT_MODEL, device) if "comet" in names or model else None


class Comet(Metric):
    """The mean of the sentences' scores, times 100. A sentence's is the mean over its references.

    Attributes:
        known: The scores so far, by a digest of the model and the texts. Callers may keep them.
    """

    def __init__(self, model: str, device: str) -> None:
        self._command, self._device = _find_command(), device
        self._name = self._model = self._version = model
        if model.endswith(".ckpt"):  # as COMET tells a file from a name on the Hub
            file = Path(model).absolute()
            if not file.is_file():
                raise VidmtError(f"{model}: there is no such COMET checkpoint")
            status = file.stat()
            self._model, self._version = str(file), f"{file} {status.st_size} {status.st_mtime_ns}"
        self.known: dict[str, float] = {}

    def statistics(self, sentences: Sequence[Sentence], systems: Systems) -> np.ndarray:
        triples = [
            [(each.source, text, reference) for reference in each.references or ("",)]
            for each, *texts in zip(sentences, *systems, strict=True)
            for text in texts
        ]
        keys = {each: short_hash([self._version, each], 16) for own in triples for each in own}
        if new := {key: each for each, key in keys.items() if key not in self.known}:
            self.known.update(zip(new, self._run([*new.values()]), strict=True))
        means = [sum(self.known[keys[each]] for each in own) / len(own) for own in triples]
        return np.reshape([(mean, 1) for mean in means], (len(sentences), len(systems), 2))

    def score(self, sums: np.ndarray) -> np.ndarray:
        return 100 * sums[..., 0] / sums[..., 1]

    def signature(self, sentences: Sequence[Sentence]) -> str:
        counts = {len(each.references) or 1 for each in sentences}
        return f"nrefs:{counts.pop() if len(counts) == 1 else 'var'}|model:{self._name}|scale:100"

    def _run(self, triples: list[Triple]) -> list[float]:
        from vidmt.progress import progress_bar

        command = [self._command, f"--model={self._model}", "--to_json=scores.json", "--quiet"]
        # With one "GPU" it takes a CPU if it finds none.
        command += ["--only_system", f"--gpus={int(self._device != 'cpu')}"]
        with TemporaryDirectory(prefix="vidmt-comet-") as folder:
            names = ("sources", "translations", "references")
            for name, texts in zip(names, zip(*triples, strict=True), strict=True):
                lines = "".join(" ".join(text.splitlines()) + "\n" for text in texts)
                Path(folder, name).write_text(lines, encoding="utf-8", errors="replace")
                command += [f"--{name}", name]
            with progress_bar(f"COMET on {len(triples):,} translations", None):
                done = subprocess.run(
                    command,
                    cwd=folder,
                    env=self._environment(),
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    encoding="utf-8",
                    errors="replace",
                )
            if done.returncode:
                *_, cause = done.stderr.strip().splitlines() or [f"status {done.returncode}"]
                if "not supported by COMET" in cause:
                    cause += " (it also says so when the download fails or needs a login)"
                raise VidmtError(f"{self._command} failed with the model {self._name}: {cause}")
            return self._read(Path(folder, "scores.json"), len(triples))

    def _read(self, file: Path, count: int) -> list[float]:
        try:
            scores = [float(row["COMET"]) for row in json.loads(file.read_bytes())["translations"]]
        except (OSError, ValueError, LookupError, TypeError):
            scores = []
        if len(scores) != count or not all(map(math.isfinite, scores)):
            raise VidmtError(
                f"{self._command} did not give a score for each of {count:,} translations; "
                "vidmt needs unbabel-comet 2.2"
            )
        return scores

    def _environment(self) -> dict[str, str]:
        environment = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
        if self._device.startswith("cuda"):
            from vidmt.models.hardware import choose_device

            index = choose_device(self._device).index or 0  # which refuses a GPU that is not there
            visible = environment.get("CUDA_VISIBLE_DEVICES")
            own = visible.split(",")[index] if visible else str(index)
            environment["CUDA_VISIBLE_DEVICES"] = own
        return environment


def _find_command() -> str:
    named = os.environ.get(COMMAND_VARIABLE)
    if found := shutil.which(named or COMMAND):
        return str(Path(found).absolute())
    if named:
        raise VidmtError(f"{COMMAND_VARIABLE} = {named}, but that is not a program")
    raise VidmtError(
        f"COMET needs its `{COMMAND}` command: install unbabel-comet and 'setuptools<81' in an "
        f"environment of their own, and put the command on PATH or its path in {COMMAND_VARIABLE}"
    )
