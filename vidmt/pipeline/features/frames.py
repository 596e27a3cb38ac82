"""Clips' frames, decoded when they are needed, for a model that reads no stored features."""

from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vidmt.errors import ClipError, VidmtError, some
from vidmt.pipeline.data.sources.fetch import check_videos
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.pipeline.features.extract.decoding import Decoders, Job, in_decoding_order
from vidmt.pipeline.features.extract.files import add_segments
from vidmt.pipeline.worker_pool import default_workers
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log, progress_bar
from vidmt.records import FRAMES, Clip, Segment
from vidmt.storage.ledger import State


@dataclass(frozen=True)
class Frames:
    """The clips that have a video. Like a store, it can be asked which those are."""

    workspace: Workspace
    jobs: Mapping[str, Job]  # by clip

    @classmethod
    def of(cls, workspace: Workspace, clips: Collection[Clip], count: int) -> Self:
        """`count` frames of each, evenly spaced, from the video that the settings name today."""
        with workspace.ledger(create=False) as ledger:
            downloads, gone, _ = check_videos(workspace, ledger, clips)
        jobs, sampling = {}, {FRAMES: Sampling(None, count=count)}
        for clip in clips:
            video = downloads.get(clip.id)
            if video and video.state == State.DONE and clip.id not in gone:
                segment = Segment(workspace.absolute(video.path or ""), video.start, video.end)
                jobs[clip.id] = Job(clip.id, segment, video.digest or "", sampling)
        return cls(workspace, jobs)

    def __iter__(self) -> Iterator[str]:
        return iter(self.jobs)

    def __contains__(self, clip: object) -> bool:
        return clip in self.jobs

    def checksums(self, clips: Iterable[str]) -> dict[str, str]:
        """The digests of the videos of those of the clips that have one."""
        return {clip: self.jobs[clip].digest for clip in clips if clip in self.jobs}

    def decodable(self, trusted: Collection[str] = ()) -> Self:
        """Without the videos that fail: `fetch` opens a file, but does not decode all of it."""
        jobs, doubted = dict(self.jobs), [clip for clip in self.jobs if clip not in trusted]
        with (
            progress_bar("Checking videos", len(doubted)) as update,
            closing(self.read(doubted)) as decoded,
        ):
            for clip, frames in decoded:
                if isinstance(frames, ClipError):
                    log.warning(f"No frames of {jobs.pop(clip).segment.path}: {frames}")
                update(advance=1)
        return replace(self, jobs=jobs)

    def read(
        self, clips: Collection[str]
    ) -> Generator[tuple[str, list[np.ndarray] | ClipError], None, None]:
        """Each clip's RGB frames [height, width, 3], in the order that is quickest to decode.

        A frame that repeats the one before it is left out, so a still picture gives one.
        """
        if not clips:
            return
        settings = self.workspace.config.extraction
        jobs = in_decoding_order(self.jobs[clip] for clip in clips)
        workers = min(len(jobs), settings.workers or default_workers())
        frames: list[np.ndarray] = []
        with Decoders(jobs, workers, settings.timeout_seconds, fast=False) as decoders:
            for job, piece, error in decoders:
                if piece is None:
                    yield job.clip, error or frames
                    frames = []
                    continue
                for frame in piece[job.features[FRAMES]].pixels[:, 0]:
                    if not (frames and np.array_equal(frame, frames[-1])):
                        frames.append(frame)


def frames_of_files(scratch: Workspace, segments: Mapping[str, Segment], count: int) -> Frames:
    """Every file must give frames, though some of its segments may not, as those past its end."""
    frames = Frames.of(scratch, add_segments(scratch, segments), count).decodable()
    done = {segments[key].path for key in frames}
    if failed := sorted({each.path for each in segments.values()} - done):
        raise VidmtError(f"no frames could be decoded from {some(failed)}")
    return frames
