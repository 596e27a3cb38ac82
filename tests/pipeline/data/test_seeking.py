from math import inf

import numpy as np
import pytest

from tests.support.videos import clock_video, every_second, pattern_video, sampled, seconds_in
from vidmt.pipeline.data.video import timeline
from vidmt.pipeline.data.video.probe import probe
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.records import Segment

H264 = "-c:v libx264 -preset veryfast -g 30"
HEVC = "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=30"
MPEG2 = "-c:v mpeg2video -bf 2"
FILES = {
    "h264.ts": H264,
    "open-gop.ts": f"{H264} -x264-params open-gop=1",
    "intra-refresh.ts": f"{H264} -x264-params intra-refresh=1",
    "wrapping-clock.ts": f"{H264} -output_ts_offset 95435",
    "hevc.ts": HEVC,
    "mpeg2.ts": MPEG2,
    "mpeg2.mpg": MPEG2,
    "h264.flv": H264,
    "h264.avi": H264,
    "mpeg4.avi": "-c:v mpeg4 -bf 2",
    "raw.h264": H264,
    "a.wmv": "",
    "a.ogv": "",
    "a.mxf": "-bf 2",
    "open-gop.mp4": f"{H264} -x264-params open-gop=1",
    "hevc.mkv": HEVC,
}
SAMPLING = Sampling(3.0)


@pytest.fixture
def decoded(monkeypatch):
    """The times of the frames that the decoder has put out."""
    times, decode = [], timeline.Timeline._decode

    def counting(*arguments):
        for frame, time in decode(*arguments):
            times.append(time)
            yield frame, time

    monkeypatch.setattr(timeline.Timeline, "_decode", counting)
    return times


def assert_seeking_is_exact_and_cheap(path, starts, decoded, monkeypatch):
    for start in starts:
        segment = Segment(str(path), start, start + 1.5)
        decoded.clear()
        pixels = sampled(segment, SAMPLING)[1]
        assert len(decoded) < 6 * 25, start
        with monkeypatch.context() as patch:
            patch.setattr(timeline, "SEEK_MARGINS", (inf,), raising=False)
            patch.setattr(timeline.Timeline, "_unseen", lambda *_: False)
            assert np.array_equal(pixels, sampled(segment, SAMPLING)[1]), start


@pytest.mark.parametrize("name", FILES)
def test_seeking_gives_the_frames_of_decoding_from_the_start(
    tmp_path, ffmpeg, name, decoded, monkeypatch
):
    path = pattern_video(tmp_path / name, 20, FILES[name])
    starts = [*np.random.default_rng(0).uniform(0, 19, 4).tolist(), 11.96, 12, 19.5]
    assert_seeking_is_exact_and_cheap(path, starts, decoded, monkeypatch)


@pytest.mark.parametrize("name", ["h264.ts", "mpeg2.ts", "mpeg2.mpg"])
def test_seeking_follows_a_clock_that_jumps(tmp_path, ffmpeg, name, decoded, monkeypatch):
    parts = [
        pattern_video(tmp_path / f"{n}{name}", 8, f"{FILES[name]} -vf hue=h={90 * n} {offset}")
        for n, offset in enumerate(["", "-output_ts_offset 12", "-output_ts_offset 3", ""])
    ]
    (tmp_path / name).write_bytes(b"".join(part.read_bytes() for part in parts))
    starts = [34, 7.5, 10, 13, 19.5, 20.1, 25, 27.5, 31]
    assert_seeking_is_exact_and_cheap(tmp_path / name, starts, decoded, monkeypatch)


def test_joined_recordings_have_their_whole_length_and_their_own_seconds(tmp_path):
    parts = [clock_video(tmp_path / f"{start}.ts", 20, start) for start in (0, 20, 40)]
    path = tmp_path / "joined.ts"
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    assert probe(str(path), "").seconds == pytest.approx(60)
    for start in (3, 18, 27, 55):
        assert seconds_in(Segment(str(path), start, start + 5)) == every_second(start, start + 5)


def test_a_replaced_file_is_indexed_again(tmp_path):
    segment = Segment(str(clock_video(tmp_path / "a.ts", 30)), 22, 24)
    assert seconds_in(segment) == every_second(22, 24)
    clock_video(tmp_path / "a.ts", 30, start=100)
    assert seconds_in(segment) == every_second(122, 124)


def test_b_frames_in_asf_do_not_stretch_time(tmp_path, ffmpeg):
    same_each_time = f"{H264} -threads 1"
    videos = (pattern_video(tmp_path / name, 6, same_each_time) for name in ("a.asf", "a.mp4"))
    asf, mp4 = (sampled(video)[1] for video in videos)
    assert np.array_equal(asf, mp4)


@pytest.mark.parametrize("name", ["h264.ts", "h264.flv", "mpeg2.ts", "hevc.mkv"])
def test_frames_that_nothing_needs_are_not_decoded(tmp_path, ffmpeg, name, decoded):
    sampled(pattern_video(tmp_path / name, 8, FILES[name].replace("-g 30", "-b_strategy 0")))
    assert len(decoded) < 0.8 * 8 * 25
