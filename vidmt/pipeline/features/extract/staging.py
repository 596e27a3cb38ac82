"""Getting a batch's videos to workers on other machines."""

import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from vidmt.errors import VidmtError
from vidmt.pipeline.data.sources.checker import stamp
from vidmt.pipeline.data.video.pictures import is_frame
from vidmt.pipeline.features.extract.decoding import Job
from vidmt.pipeline.features.extract.work import Work
from vidmt.pipeline.workspace import LEDGER_NAME
from vidmt.records import short_hash
from vidmt.storage.locations import is_remote, locate, upload

UPLOADS_AT_ONCE = 16


def staged(batch: Work) -> Work:
    """With `storage.clips`, videos on this machine are copied there, each once."""
    folder = batch.workspace.config.storage.clips
    if folder is None:
        return batch

    def stage(file: str) -> str:
        copy = locate(folder) / f"{short_hash([file, stamp(file)], 20)}{Path(file).suffix}"
        targets = {Path(file): copy}
        if Path(file).is_dir():
            copy = copy.with_suffix("")  # or it might be taken for a file
            targets = {f: copy / f.name for f in Path(file).iterdir() if is_frame(f.name)}
        for original, target in targets.items():
            if not target.exists():
                upload(str(original), target)
        return str(copy)

    def moved(job: Job) -> Job:
        path = copies.get(job.segment.path, job.segment.path)
        return job._replace(segment=job.segment._replace(path=path))

    files = _local_videos(batch)
    with ThreadPoolExecutor(UPLOADS_AT_ONCE) as threads:
        copies = dict(zip(files, threads.map(stage, files), strict=True))
    return replace(batch, jobs=[*map(moved, batch.jobs)])


def check_reach(batch: Work) -> None:
    """On a worker, which would otherwise write to a disk that nobody else sees."""
    workspace = batch.workspace
    needs_disk = _local_videos(batch) or not is_remote(workspace.stores)
    if needs_disk and not (workspace.root / LEDGER_NAME).exists():
        raise VidmtError(
            f"the node {socket.gethostname()} does not see {workspace.root}; mount it there, "
            "or put storage.features and storage.clips on S3"
        )


def _local_videos(batch: Work) -> list[str]:
    return sorted({job.segment.path for job in batch.jobs if not is_remote(job.segment.path)})
