"""The choice between NVDEC and software. Without a GPU, software stands in for NVDEC."""

import os
import sys

import av
import numpy as np
import pytest

from tests.support.videos import clock_video, pattern_video, sampled
from vidmt.errors import ClipError
from vidmt.pipeline.video import nvdec, timeline
from vidmt.pipeline.video.container import open_video
from vidmt.pipeline.video.decode import decode
from vidmt.pipeline.video.pixels import PLANAR_FORMATS, Screen
from vidmt.pipeline.video.sampling import MOTION_OFFSETS, Sampling
from vidmt.pipeline.worker import Worker
from vidmt.records import Segment

SAMPLINGS = [Sampling(1.0), Sampling(1.0, MOTION_OFFSETS, 32)]
ABSENT_GPU = 999


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr(nvdec, "MIN_PIXELS", 96 * 64)
    nvdec.nvdec.cache_clear()


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(nvdec.log, "warning", lambda text, *values: said.append(text % values))
    return said


@pytest.fixture
def video(tmp_path, ffmpeg):
    return str(pattern_video(tmp_path / "a.mp4", 8, "-g 50"))


class StandIn:
    """Takes the GPU's path through the code, and lets a test tamper with each frame."""

    def __init__(self, monkeypatch):
        self.frames, self.tamper = 0, lambda frame, time: None
        decode = timeline.Timeline._decode

        def watched(line, *arguments):
            for frame, time in decode(line, *arguments):
                if line.on_gpu:
                    self.frames += 1
                    self.tamper(frame, time)
                yield frame, time

        monkeypatch.setattr(nvdec.Nvdec, "_open", lambda _: self)
        monkeypatch.setattr(timeline, "open_video", lambda path, hwaccel: open_video(path))
        monkeypatch.setattr(timeline.Timeline, "_decode", watched)


@pytest.fixture
def gpu(monkeypatch):
    return StandIn(monkeypatch)


def assert_like_software(segment, gpu=0):
    runs = [[*decode(segment, SAMPLINGS, each)] for each in (gpu, None)]
    for sampling in SAMPLINGS:
        for column in (0, 1):
            ours, wanted = (
                np.concatenate([piece[sampling][column] for piece in run if sampling in piece])
                for run in runs
            )
            assert np.array_equal(ours, wanted)


def test_only_sampled_frames_leave_the_gpu(video, gpu, warnings):
    for segment in (Segment(video), Segment(video, 2.7, 6), Segment(video, 7.9, 12)):
        assert_like_software(segment)
    gpu.frames = 0
    sampled(video, gpu=0)
    assert 8 <= gpu.frames <= 20  # of 200; keyframes and the first and last few leave as well
    assert not warnings


@pytest.mark.parametrize(
    ("options", "size"), [("", "64x48"), ("-c:v mpeg4", "96x64"), ("-pix_fmt yuv444p", "96x64")]
)
def test_small_or_unsupported_videos_stay_in_software(tmp_path, ffmpeg, gpu, options, size):
    sampled(pattern_video(tmp_path / "a.mp4", 1, options, size), gpu=0)
    assert not gpu.frames


def test_other_pixels_end_the_use_of_the_gpu(video, gpu, warnings):
    gpu.tamper = lambda frame, time: setattr(frame, "color_range", 2)
    assert_like_software(Segment(video))
    used = gpu.frames
    assert_like_software(Segment(video))
    assert gpu.frames == used
    (warning,) = warnings
    assert "pixels differ" in warning


def test_software_takes_over_in_the_middle_of_a_clip(video, gpu, warnings):
    def fail(frame, time):
        if time > 4:
            raise RuntimeError("the card is full")

    gpu.tamper = fail
    for _ in range(2):
        assert_like_software(Segment(video))
    (warning,) = warnings
    assert "the card is full" in warning


def test_a_clip_that_software_refuses_too_is_not_held_against_the_gpu(video, gpu, warnings):
    with pytest.raises(ClipError, match="ends before"):
        sampled(Segment(video, 30, 40), gpu=0)
    assert not warnings
    assert not nvdec.nvdec(0).failed


def test_a_gpu_that_cannot_be_opened_is_reported_once(video, warnings):
    for _ in range(2):
        assert_like_software(Segment(video), ABSENT_GPU)
    assert len(warnings) == 1


@pytest.mark.parametrize("interleaved", PLANAR_FORMATS)
def test_the_gpus_pixel_formats_convert_without_loss(tmp_path, ffmpeg, interleaved):
    planar = PLANAR_FORMATS[interleaved]
    with av.open(pattern_video(tmp_path / "a.mp4", 1, f"-pix_fmt {planar}")) as container:
        frame = next(container.decode(video=0))
        screen = Screen(container.streams.video[0], frame, fast=False)
    back = screen._reformat("download", frame.reformat(format=interleaved), planar)
    assert np.array_equal(screen.show(back), screen.show(frame))


def test_a_real_gpu_gives_the_pixels_of_software(tmp_path):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    path = str(clock_video(tmp_path / "a.mp4", 8, size=(1280, 720)))
    # In a worker, as in extraction: FFmpeg will not share a CUDA context that torch has set up.
    with Worker({"PYTHONPATH": os.pathsep.join(sys.path)}) as worker:
        assert worker.call(decodes_on_the_gpu, path, timeout=120)


def decodes_on_the_gpu(path):
    for segment in (Segment(path), Segment(path, 5.5, 7.5)):
        assert_like_software(segment)
    return not nvdec.nvdec(0).failed
