"""Finding in seconds what would fail hours later."""

import os
import shutil
import subprocess
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from urllib.parse import urlsplit

from vidmt.errors import VidmtError, require_extra
from vidmt.models.catalogue import VLM
from vidmt.models.hardware import choose_device, working_dtype
from vidmt.pipeline.data.corpus.load import Corpus, load_corpus
from vidmt.pipeline.data.network import is_url
from vidmt.pipeline.data.sources.fetch import NAMED_SOURCES
from vidmt.pipeline.data.video.suffixes import is_picture
from vidmt.pipeline.features.extract.inference import load_extractor
from vidmt.pipeline.streams import wanted_features
from vidmt.pipeline.workspace import Workspace
from vidmt.redaction import redact
from vidmt.storage.ledger import State
from vidmt.storage.locations import is_remote, storage_errors
from vidmt.storage.locks import MOUNTS, local_lock_option

TYPICAL_SECONDS = 10
VIDEO_BYTES_PER_SECOND = 250_000
TYPICAL_WIDTHS = {"appearance": 2048, "motion": 2048, "objects": 1024}


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


def examine(workspace: Workspace) -> Iterator[Finding]:
    """Only what these settings need is checked. Weights not yet cached are downloaded."""
    corpus = Corpus({}, {})

    def read_corpus() -> str:
        nonlocal corpus
        corpus = load_corpus(workspace)
        return (
            ", ".join(f"{len(each):,} {split}" for split, each in corpus.sentences.items())
            + " sentences"
        )

    if workspace.config.corpus.model_fields_set:
        yield _try("corpus", read_corpus)
    videos = workspace.config.videos
    checks: dict[str, Callable[[], str]] = {
        f"source {name}": partial(_exists, workspace, name)
        for name in videos.sources
        if name not in NAMED_SOURCES
    }
    urls = [clip.location or "" for clip in corpus.clips.values() if is_url(clip.location or "")]
    downloads = "youtube" in videos.sources or bool(urls)
    if "youtube" in videos.sources or not all(map(is_picture, urls)):
        checks |= {"ffmpeg": _ffmpeg, "JavaScript runtime": _javascript}
    if videos.cookies:
        checks["cookies"] = partial(_exists, workspace, videos.cookies)
    for key, url in workspace.config.storage.model_dump(exclude_none=True).items():
        checks[f"storage.{key}"] = partial(_exists, workspace, f"s3://{urlsplit(url).netloc}")
    if workspace.config.extraction.cluster:
        checks["Ray"] = _ray
    checks["device"] = partial(_device, workspace)
    checks |= {
        f"{name} weights": partial(_weights, workspace, name)
        for name in wanted_features(workspace.config)
    }
    if workspace.config.translator.model == VLM:
        checks["translator.base"] = partial(_vlm, workspace)
    checks["locks"] = partial(_locks, workspace)
    checks["disk"] = partial(
        _disk, workspace, corpus, downloads or "kinetics-mirror" in videos.sources
    )
    yield from (_try(name, check) for name, check in checks.items())


def _try(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(redact(name), True, redact(check()))
    except (VidmtError, *storage_errors()) as error:  # type: ignore[misc]
        return Finding(redact(name), False, redact(str(error)))


def _exists(workspace: Workspace, setting: str) -> str:
    path = workspace.video_path(setting)
    if not path.exists():
        raise VidmtError(f"{path} does not exist")
    return str(path)


def _ffmpeg() -> str:
    program = shutil.which("ffmpeg")
    if program is None:
        raise VidmtError("not on the PATH; yt-dlp needs it to cut clips")
    listing = subprocess.run([program, "-encoders"], capture_output=True, text=True, check=False)
    if "libx264" not in listing.stdout:
        raise VidmtError(f"{program} lacks libx264, with which clips are cut")
    return program


def _javascript() -> str:
    import yt_dlp

    with yt_dlp.YoutubeDL({"quiet": True}) as downloader:
        found = [runtime.info for runtime in downloader._js_runtimes.values() if runtime]
    usable = [info for info in found if info and info.supported]
    if not usable:
        raise VidmtError("YouTube needs one: pip install --upgrade 'yt-dlp[default,deno]'")
    return f"{usable[0].name} {usable[0].version}, yt-dlp {yt_dlp.version.__version__}"


def _ray() -> str:
    require_extra("ray", "prefect_ray", by="extraction.cluster")
    return f"ray {version('ray')}"


def _device(workspace: Workspace) -> str:
    device = choose_device(workspace.config.device)
    return f"{device}; `fast` runs in {str(working_dtype(device, 'fast')).removeprefix('torch.')}"


def _weights(workspace: Workspace, feature: str) -> str:
    recipe = workspace.recipe(feature)
    if not recipe.imported:
        load_extractor(workspace, feature, choose_device("cpu"))
        return f"{recipe.model} loads"
    if not (count := len(workspace.store(recipe.name))):
        raise VidmtError(f"nothing is imported yet; run `vidmt import {feature} PATH`")
    return f"{count:,} clips imported"


def _vlm(workspace: Workspace) -> str:
    from vidmt.models.translators.vlm.loading import load_model
    from vidmt.pipeline.translation.train.vlm_run import vlm_spec
    from vidmt.pipeline.translation.translate.prompts import locate_base, prompt_of

    spec, device = vlm_spec(workspace), choose_device(workspace.config.device)
    prompt_of(spec)
    base = locate_base(workspace, spec)
    load_model(base, device, working_dtype(device, spec.training.precision))
    return f"{base.source} loads"


def _locks(workspace: Workspace) -> str:
    if MOUNTS.exists() and (option := local_lock_option(workspace.root, MOUNTS.read_text())):
        raise VidmtError(
            f"{workspace.root} is on a disk mounted with `{option}`, so two machines that write "
            "to it would not see each other's locks; have it mounted without"
        )
    return "no mount option keeps them to this machine"


def _disk(workspace: Workspace, corpus: Corpus, downloads: bool) -> str:
    def seconds_without(done: Container[str]) -> list[float]:
        clips = (clip for clip in corpus.clips.values() if clip.id not in done)
        return [
            0 if clip.id in pictures else (clip.end or TYPICAL_SECONDS) - (clip.start or 0)
            for clip in clips
        ]

    with workspace.ledger(create=False) as ledger:
        fetched = {
            c: each.path for c, each in ledger.downloads().items() if each.state == State.DONE
        }
    pictures = {
        clip.id
        for clip in corpus.clips.values()
        if is_picture(fetched.get(clip.id) or clip.location or clip.id)
    }
    needed = downloads * VIDEO_BYTES_PER_SECOND * sum(seconds_without(fetched))
    for recipe in map(
        workspace.recipe, [] if is_remote(workspace.stores) else wanted_features(workspace.config)
    ):
        row_bytes = 2 * TYPICAL_WIDTHS[recipe.feature] * (recipe.boxes or (recipe.grid or 1) ** 2)
        if not recipe.imported:
            lengths = seconds_without(set(workspace.store(recipe.name)))
            needed += row_bytes * sum(
                recipe.frames or max(1, (recipe.fps or 0) * s) for s in lengths
            )
    folder = next(each for each in (workspace.root, *workspace.root.parents) if each.exists())
    if not os.access(folder, os.W_OK):
        raise VidmtError(f"{folder} is not writable")
    free = shutil.disk_usage(folder).free
    summary = f"about {needed / 1e9:,.1f} GB more needed, {free / 1e9:,.1f} GB free"
    if needed > free:
        raise VidmtError(summary)
    return summary
