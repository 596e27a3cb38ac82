"""The choice between NVDEC and software. Without a GPU, software stands in for NVDEC."""

import os
import sys

import av
import av.logging
import numpy as np
import pytest

from tests.support.videos import clock_video, pattern_video, rotate, run_ffmpeg, sampled
from vidmt.errors import ClipError
from vidmt.pipeline.data.video import nvdec, timeline
from vidmt.pipeline.data.video.decode import decode, decode_together
from vidmt.pipeline.data.video.pixels import PLANAR_FORMATS, Screen
from vidmt.pipeline.data.video.samples import Request
from vidmt.pipeline.data.video.sampling import MOTION_OFFSETS, Sampling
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
        self.frames, self.created, self.tamper = 0, 0, lambda frame, time: None
        decode = timeline.Timeline._decode

        def create(_):
            self.created += 1

        def watched(line, *arguments):
            for frame, time in decode(line, *arguments):
                if line.on_gpu:
                    self.frames += 1
                    self.tamper(frame, time)
                yield frame, time

        monkeypatch.setattr(nvdec.Nvdec, "_hwaccel", create)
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


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".mp4", ""),
        (".ts", "-c:v libx264"),
        (".avi", "-c:v libx264"),
        (".mkv", "-c:v libx265 -preset ultrafast -x265-params log-level=none"),
        (".webm", "-c:v libvpx-vp9 -deadline realtime"),
    ],
)
def test_files_of_one_kind_share_a_decoder(tmp_path, ffmpeg, gpu, warnings, suffix, options):
    first, second = (
        str(pattern_video(tmp_path / f"{hue}{suffix}", 4, f"{options} -g 30 -vf hue=h={hue}"))
        for hue in (0, 90)
    )
    for segment in (Segment(first, 0, 1), Segment(second), Segment(first, 2.5), Segment(second, 1)):
        assert_like_software(segment)
    assert (gpu.created, warnings) == (1, [])


@pytest.mark.parametrize("options", ["", "-c:v libx265 -x265-params log-level=none"])
def test_ffmpeg_does_not_set_a_kept_decoder_up_again(tmp_path, ffmpeg, gpu, options):
    """It creates NVDEC's decoder whenever it chooses a pixel format, which it logs."""
    path = str(pattern_video(tmp_path / "a.mp4", 2, f"{options} -g 20"))

    def choices(work):
        av.logging.set_level(av.logging.DEBUG)
        try:
            with av.logging.Capture() as logs:
                work()
        finally:
            av.logging.set_level(None)
        return sum("chosen by get_format" in message for _, _, message in logs)

    sampled(path, gpu=0)
    # Opening a file makes choices too, and so does the software decoder of its first frame.
    in_software = choices(lambda: sampled(path))
    in_opening = choices(lambda: av.open(path).close())
    assert in_software > in_opening
    assert choices(lambda: sampled(Segment(path, 1.3), gpu=0)) == in_software + in_opening


def test_what_only_the_container_says_is_kept(video, tmp_path, gpu, warnings):
    tags = ("-color_trc", "arib-std-b67", "-color_primaries", "bt2020", "-colorspace", "bt2020nc")
    run_ffmpeg("-i", video, "-c", "copy", *tags, tmp_path / "b.mp4")
    rotate(tmp_path / "b.mp4", 90)
    for path in (video, str(tmp_path / "b.mp4"), video):
        assert_like_software(Segment(path, 0, 2))
    assert (gpu.created, warnings) == (2, [])


def test_a_header_in_mid_stream_does_not_reach_the_next_file(video, tmp_path, gpu, warnings):
    other = pattern_video(tmp_path / "other.mp4", 2, "-g 50 -coder 0")
    (tmp_path / "list").write_text(f"file a.mp4\nfile {other.name}\n")
    run_ffmpeg("-f", "concat", "-i", tmp_path / "list", "-c", "copy", tmp_path / "joined.mp4")
    for path in (str(tmp_path / "joined.mp4"), video):
        assert_like_software(Segment(path))
    assert (gpu.created, warnings) == (1, [])


def test_idle_decoders_are_bounded(tmp_path, ffmpeg, gpu, monkeypatch):
    monkeypatch.setattr(nvdec, "MAX_KEPT_PIXELS", 2 * 128 * 64)
    for width in (96, 112, 128):
        sampled(pattern_video(tmp_path / f"{width}.mp4", 1, size=f"{width}x64"), gpu=0)
    assert [kind.width for kind in nvdec.nvdec(0)._idle] == [112, 128]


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


@pytest.mark.parametrize("fails_after", [9, 4])
def test_cues_share_a_pass_and_outlive_a_failure_in_it(video, gpu, warnings, fails_after):
    def fail(frame, time):
        if time > fails_after:
            raise RuntimeError("the card is full")

    gpu.tamper = fail
    requests = [Request(Segment(video, start, start + 2), SAMPLINGS[:1]) for start in range(6)]
    decoded = dict(decode_together(requests, gpu=0))
    assert gpu.frames
    assert len(warnings) == (fails_after < 8)
    for number, (segment, (sampling,)) in enumerate(requests):
        assert np.array_equal(decoded[number][0][sampling].pixels, sampled(segment)[1])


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
