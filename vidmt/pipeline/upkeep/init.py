"""A new workspace, for a published corpus or the user's own."""

import json
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from vidmt.config_file import CONFIG_NAME
from vidmt.errors import VidmtError
from vidmt.pipeline.data.listing import files_under
from vidmt.pipeline.data.network import is_url
from vidmt.pipeline.upkeep.releases import RELEASES, Release
from vidmt.redaction import redact
from vidmt.storage.files import write_bytes

VATEX_MODELS = """\
# Remove a section to skip its feature. Each also takes fps, size, precision and weights.
[features.appearance]
model = "resnet152.tv_in1k"  # any timm name

[features.motion]
model = "i3d_r50"  # or "imported", after `vidmt import motion trainval.zip`

[features.objects]
model = "fasterrcnn_resnet50_fpn"  # or a Hugging Face detector, or a detectron2 config

[translator]
model = "spatial-han"  # or "best", or one of Yang et al.'s
size = "paper"  # or "small", for a CPU or a small corpus
# streams = ["objects", "motion"]  # unset: the model's own choice; [] is text only

"""
MODELS = """\
[features.appearance]
model = "google/siglip-base-patch16-224"  # or any timm name, or "imported"

[translator]
model = "best"
streams = ["appearance"]  # [] is text only
size = "{size}"  # "paper", or "small" for a CPU or a small corpus
# min_coverage = 0.5  # training stops if a smaller share of the clips has features

"""
ENDING = """\
[training]
# minutes = 10  # or steps = 2000; unset: until dev stops improving

[refresh]
# cron = "0 3 * * *"  # when `vidmt serve` looks for missing clips again
"""


class NewWorkspace(NamedTuple):
    file: Path
    absent: list[str]  # the corpus's files that the settings name, and that are not there yet


def create_workspace(
    folder: Path,
    corpus: str = "vatex",
    data: Path | None = None,
    source: str | None = None,
    target: str | None = None,
) -> NewWorkspace:
    """`corpus` is a published one, whose files are looked for in `data`, or a path to train on."""
    file, published = folder / CONFIG_NAME, RELEASES.get(corpus.lower())
    if file.exists() or file.is_symlink():
        raise VidmtError(f"{file} already exists")
    if not published and Path(corpus).name.lower() in RELEASES and Path(corpus).is_dir():
        published, data = RELEASES[Path(corpus).name.lower()], data or Path(corpus)
    if data and not data.is_dir():
        raise VidmtError(f"{data}: no such folder")
    release = published or _own_corpus(corpus, source, target)
    release = release._replace(source=source or release.source, target=target or release.target)
    if release.source == release.target:
        raise VidmtError(f"both languages are '{release.source}'; pass --source and --target")
    finder = _Finder(folder, data if published else None)
    splits = {
        split: finder.setting(release, word) if published else _toml(_from(folder, corpus))
        for split, word in release.splits.items()
    }
    is_vatex = published is RELEASES["vatex"]
    sources = ["clips/", *([_from(folder, data)] if data else [])]
    sources += ["kinetics-mirror", "youtube"] * is_vatex
    lines = [
        f"# {release.title}. Relative paths start from this folder.",
        "\n[corpus]",
        f"source = {_toml(release.source)}",
        f"target = {_toml(release.target)}",
        *([f"# {release.note}"] if release.note else []),
        *(f"{split} = {setting}" for split, setting in splits.items()),
        "\n[videos]",
        f"sources = {_toml(sources)}  # tried in order\n",
        (VATEX_MODELS if is_vatex else MODELS.format(size=release.size)) + ENDING,
    ]
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    write_bytes(file, "\n".join(lines).encode())
    return NewWorkspace(file, [*dict.fromkeys(finder.absent)])


def _own_corpus(path: str, source: str | None, target: str | None) -> Release:
    if not Path(path).exists():
        raise VidmtError(
            f"--corpus {redact(path, path)}: no such file or folder, and none of "
            f"{', '.join(RELEASES)}"
        )
    if not (source and target):
        raise VidmtError(f"name the languages of {path}, as in --source en --target de")
    note = "Without `dev`, a slice of train is set aside. `test` is given like `train`."
    return Release("Your corpus", source, target, path, {"train": "train"}, "small", note)


class _Finder:
    """Looks for a release's files at any depth, since copies differ in their folders."""

    def __init__(self, workspace: Path, data: Path | None) -> None:
        self._workspace, self._data = workspace, data
        self._files = [*files_under(data.resolve())] if data else []
        self.absent: list[str] = []

    def setting(self, release: Release, split: str) -> str:
        def path(pattern: str) -> str:
            name = pattern.format(split=split, source=release.source, target=release.target)
            return _toml(self._find(name))

        if isinstance(release.files, str):
            return path(release.files)
        return f"{{ {', '.join(f'{key} = {path(each)}' for key, each in release.files.items())} }}"

    def _find(self, pattern: str) -> str:
        """Where several files fit, the user chooses."""
        name = pattern.rpartition("/")[2] if is_url(pattern) else pattern
        found = [file for file in self._files if _ends_with(file, name)]
        if len(found) == 1:
            return _from(self._workspace, found[0])
        if is_url(pattern):
            return pattern
        setting = _from(self._workspace, (self._data or self._workspace) / name.replace("*", ""))
        if not (self._workspace / setting).exists():
            self.absent.append(setting)
        return setting


def _ends_with(file: str, pattern: str) -> bool:
    end = file.lower().split("/")[-1 - pattern.count("/") :]
    return fnmatchcase("/".join(end), pattern.lower())


def _from(workspace: Path, path: Path | str) -> str:
    """Relative if it is inside the workspace, so that the two can be moved together."""
    whole, root = Path(path).parent.resolve() / Path(path).name, workspace.resolve()
    return str(whole.relative_to(root) if whole.is_relative_to(root) else whole)


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
