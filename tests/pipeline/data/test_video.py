import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.videos import (
    clock_video,
    every_second,
    rotate,
    run_ffmpeg,
    sampled,
    seconds_in,
    shown_time,
)
from vidmt.errors import ClipError
from vidmt.pipeline.data.video.decode import PIECE_SAMPLES, decode
from vidmt.pipeline.data.video.probe import probe
from vidmt.pipeline.data.video.sampling import MOTION_OFFSETS, Sampler, Sampling
from vidmt.records import Segment


def shown_by_ffmpeg(path, times):
    """The frames on screen at those times, by ffprobe's clock and in ffmpeg's pixels."""
    entries = ("-show_entries", "frame=best_effort_timestamp_time", "-of", "json")
    frames = json.loads(run_ffmpeg("-select_streams", "v:0", *entries, path, program="ffprobe"))
    stamps = [float(each.get("best_effort_timestamp_time", "inf")) for each in frames["frames"]]
    numbers = np.searchsorted(np.array(stamps) - stamps[0], times + 2e-6, side="right") - 1
    for number in numbers:
        chosen = f"select=eq(n\\,{number}),scale=round(iw*sar):ih"
        output = ("-frames:v", 1, "-pix_fmt", "rgb24", "-f", "image2pipe", "-c:v", "ppm", "-")
        _, size, _, pixels = run_ffmpeg("-i", path, "-vf", chosen, *output).split(b"\n", 3)
        yield np.frombuffer(pixels, np.uint8).reshape(*map(int, size.split()[::-1]), 3)


def assert_like_ffmpeg(path):
    times, frames = sampled(path)
    assert len(times) == max(1, int(np.ceil(probe(str(path), "").seconds - 0.5))), path
    chosen = sorted({0, len(times) // 2, len(times) - 1})
    for ours, theirs in zip(frames[chosen, 0], shown_by_ffmpeg(path, times[chosen]), strict=True):
        assert ours.shape == theirs.shape, path
        # FFmpeg's versions place the chroma of 10-bit video differently.
        tolerance = 3 if path.stem == "hevc-10bit" else 1.5
        assert np.abs(ours.astype(int) - theirs).mean() < tolerance, path


@pytest.mark.parametrize("folder", ["odd-videos", "clips/vatex", "clips/other"])
def test_real_files_give_the_frames_that_ffmpeg_shows(shared, ffmpeg, folder):
    skipped = ("audio-only", "hdr")  # ffmpeg does not tone-map unless it is told how
    paths = [path for path in (shared / folder).iterdir() if path.stem not in skipped]
    assert len(paths) >= 4
    for path in paths:
        assert_like_ffmpeg(path)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_every_rotation_comes_out_upright(tmp_path, ffmpeg, degrees):
    source, turned = (clock_video(tmp_path / name, 2, start=7) for name in ("a.mp4", "b.mp4"))
    rotate(turned, degrees)
    assert_like_ffmpeg(turned)
    assert not np.array_equal(sampled(turned)[1], sampled(source)[1])


def test_a_copy_cut_mp4_starts_where_it_says(tmp_path, ffmpeg):
    whole, cut = clock_video(tmp_path / "whole.mp4", 30), tmp_path / "cut.mp4"
    run_ffmpeg("-ss", 8, "-i", whole, "-t", 10, "-c", "copy", cut)
    assert seconds_in(cut) == every_second(8, 18)
    assert_like_ffmpeg(cut)


def test_a_stream_whose_resolution_changes_keeps_its_first_shape(tmp_path):
    first, second = (
        clock_video(tmp_path / "a.ts", 3),
        clock_video(tmp_path / "b.ts", 3, 3, (192, 128)),
    )
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert seconds_in(tmp_path / "joined.ts") == every_second(0, 6)
    assert sampled(tmp_path / "joined.ts")[1].shape[2:] == (64, 96, 3)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".avi", ".ts"])
def test_a_segment_of_a_longer_video_gives_its_own_seconds(tmp_path, suffix):
    path = str(clock_video(tmp_path / f"a{suffix}", 30))
    for start, end in [(0, 10), (8, 18), (13, 23), (24, 34)]:
        assert seconds_in(Segment(path, start, end)) == every_second(start, min(end, 30))


def test_motion_windows_surround_their_sample_and_stay_inside_the_clip(tmp_path):
    path = str(clock_video(tmp_path / "a.mp4", 8, fps=30))
    times, windows = sampled(Segment(path, 2, 5), Sampling(1.0, MOTION_OFFSETS))
    wanted = np.clip(np.floor((times[:, None] + MOTION_OFFSETS) * 30 + 1e-6), 0, 89) + 60
    assert [
        [round(30 * shown_time(frame, 30)) for frame in each] for each in windows
    ] == wanted.tolist()


@given(
    gaps=st.lists(st.integers(1, 90), min_size=1, max_size=40),
    fps=st.sampled_from([0.3, 1.0, 2.0, 7.0]),
    offsets=st.sampled_from([(0.0,), MOTION_OFFSETS]),
)
def test_each_sample_is_the_frame_on_screen_at_any_frame_rate(gaps, fps, offsets):
    ends, sampling = np.cumsum(gaps) / 60, Sampling(fps, offsets)
    sampler, samples = Sampler(sampling), []
    for number, until in enumerate(ends):
        samples += sampler.feed(lambda number=number: number, until)
    samples += sampler.finish(lambda: len(ends) - 1, ends[-1])
    times = [time for k in range(999) if (time := (k + 0.5) / fps) < ends[-1] - 1e-9] or [0.5 / fps]
    assert [time for time, _ in samples] == times
    for time, frames in samples:
        assert frames == [min(len(ends) - 1, sum(ends <= time + o + 1e-9)) for o in offsets]
        assert all(
            n == len(ends) - 1 or sampling.looks_between([0, *ends][n], ends[n]) for n in frames
        )


def test_a_long_video_comes_in_small_pieces(tmp_path):
    pieces = [*decode(Segment(str(clock_video(tmp_path / "a.mp4", 100))), [Sampling(1.0)])]
    sizes = [len(piece[Sampling(1.0)].times) for piece in pieces]
    assert (sum(sizes), max(sizes)) == (100, PIECE_SAMPLES)


def reason_for(path):
    with pytest.raises(ClipError) as caught:
        probe(str(path), str(path.stat().st_size))
    return caught.value.reason


@pytest.mark.parametrize("name", ["a.mp4", "faststart.mp4", "a.mkv", "a.webm", "a.avi"])
def test_a_truncated_or_empty_file_is_corrupt(tmp_path, name):
    options = {"movflags": "faststart"} if "fast" in name else {}
    path = clock_video(tmp_path / name, 20, **options)
    whole = path.read_bytes()
    for share in (0.8, 0.5, 0.3, 0):
        path.write_bytes(whole[: int(share * len(whole))])
        assert reason_for(path) == "corrupt"


def test_audio_alone_is_no_video(shared):
    assert reason_for(shared / "odd-videos/audio-only.mp4") == "corrupt"


def test_a_playlist_in_disguise_opens_nothing(tmp_path, server):
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{server.url}/a.ts\n#EXT-X-ENDLIST\n"
    (tmp_path / "a.m3u8").write_text(playlist)
    assert reason_for(tmp_path / "a.m3u8") == "corrupt"
    assert not server.requests


def test_the_limits_refuse(tmp_path, ffmpeg):
    assert reason_for(clock_video(tmp_path / "wide.mp4", 0.1, size=(8200, 512))) == "too_large"
    run_ffmpeg("-f", "lavfi", "-i", "color=s=32x32:r=1/3600:d=50000", tmp_path / "long.mkv")
    assert reason_for(tmp_path / "long.mkv") == "too_large"
