"""Many segments of one film, and a fixed count of samples."""

import os
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.support.videos import clock_video, pattern_video, run_ffmpeg, sampled, shown_time
from tests.support.workspaces import clip_workspace, outcomes
from vidmt.errors import ClipError
from vidmt.pipeline.data.sources import checker
from vidmt.pipeline.data.video import timeline
from vidmt.pipeline.data.video.decode import decode, decode_together
from vidmt.pipeline.data.video.samples import Request
from vidmt.pipeline.data.video.sampling import MOTION_OFFSETS, Resize, Sampling, centred_offsets
from vidmt.pipeline.features.extract import decoding
from vidmt.pipeline.features.extract.decoding import Decoders, Job
from vidmt.pipeline.worker import Worker
from vidmt.records import Segment

QUICK = ["features.appearance.model=test_resnet", "features.appearance.weights=random"]
EACH_SECOND = Sampling(1.0)
SAMPLINGS = [
    EACH_SECOND,
    Sampling(2.0, MOTION_OFFSETS, 32),
    Sampling(None, count=5),
    Sampling(None, centred_offsets(16, 4 / 30), count=2, resize=Resize(24, 2)),
]
H264 = "-c:v libx264 -preset veryfast -g 50"


@pytest.fixture(scope="module")
def films(tmp_path_factory, ffmpeg):
    """Thirty seconds each: with B-frames, with a varying rate, and with a change of size."""
    folder = tmp_path_factory.mktemp("films")
    uneven = rf"{H264} -vf select=lt(mod(n\,70)\,30) -fps_mode vfr"
    parts = [pattern_video(folder / f"{size}.ts", 15, H264, size) for size in ("96x64", "64x64")]
    (folder / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    return [
        str(pattern_video(folder / "a.mp4", 30, H264)),
        str(pattern_video(folder / "uneven.mkv", 30, uneven)),
        str(folder / "joined.ts"),
    ]


def summary(pieces):
    if isinstance(pieces, ClipError):
        return pieces.reason, pieces.message
    return {
        sampling: [
            (round(time, 6), frames.shape, hash(frames.tobytes()))
            for piece in pieces
            for time, frames in zip(*piece.get(sampling, ((), ())), strict=True)
        ]
        for sampling in SAMPLINGS
    }


def alone(request):
    try:
        return summary([*decode(*request)])
    except ClipError as error:
        return summary(error)


def assert_like_alone(requests):
    together = sorted(decode_together(requests), key=lambda each: each[0])
    assert [summary(pieces) for _, pieces in together] == [*map(alone, requests)]
    return [isinstance(pieces, ClipError) for _, pieces in together]


def seconds(most):
    """Often at the very moment at which a frame appears."""
    return st.integers(1, most * 25).map(lambda n: n / 25) | st.floats(0.001, most)


@settings(max_examples=25)
@given(
    film=st.integers(0, 2),
    cues=st.lists(
        st.tuples(
            st.just(0.0) | seconds(33),
            seconds(6),
            st.lists(st.sampled_from(SAMPLINGS), min_size=1, unique=True),
        ),
        min_size=2,
        max_size=6,
    ),
)
def test_cues_decoded_together_have_the_frames_of_each_alone(films, film, cues):
    cues = sorted(cues, key=lambda cue: cue[0])
    assert_like_alone([Request(Segment(films[film], a, a + n), ways) for a, n, ways in cues])


def test_a_film_is_decoded_once_and_long_gaps_not_at_all(tmp_path, monkeypatch):
    path, times, original = str(clock_video(tmp_path / "a.mp4", 90)), [], timeline.Timeline._decode

    def counting(*arguments):
        for frame, time in original(*arguments):
            times.append(time)
            yield frame, time

    monkeypatch.setattr(timeline.Timeline, "_decode", counting)
    starts = [*range(0, 20, 2), 80, 81]
    requests = [Request(Segment(path, start, start + 3), [EACH_SECOND]) for start in starts]
    for number, (piece,) in decode_together(requests):
        shown = [shown_time(frames[0]) - starts[number] for frames in piece[EACH_SECOND].pixels]
        assert shown == [0.5, 1.5, 2.5]
    later = [time for time in times if time > 0]  # each pass looks at the film's first frame
    assert len(later) == len(set(later))
    assert not [time for time in times if 25 < time < 75]


def test_damage_costs_only_the_cues_that_show_it(tmp_path):
    path = clock_video(tmp_path / "a.mp4", 30)
    content = bytearray(path.read_bytes())
    middle = content.index(b"moov") * 6 // 10
    content[middle : middle + 200] = b"\xff" * 200
    path.write_bytes(content)
    starts = range(0, 34, 2)
    failed = assert_like_alone([Request(Segment(str(path), s, s + 3), SAMPLINGS) for s in starts])
    assert failed[-2:] == [True, True]  # they begin after the end
    assert any(failed[2:-4])
    assert not any(failed[:2] + failed[-4:-2])


def test_a_file_that_kills_its_worker_costs_its_group_nothing(tmp_path, monkeypatch):
    paths = [tmp_path / f"{n}.png" for n in range(3)]
    for path in paths:
        Image.new("RGB", (8, 8)).save(path)
    jobs = [Job(path.stem, Segment(str(path)), "", {"appearance": EACH_SECOND}) for path in paths]
    stream = Worker.stream

    def dying(worker, function, *arguments, **options):
        if function is decoding._in_batches or arguments[0].path == str(paths[1]):
            function, arguments = os._exit, (1,)
        return stream(worker, function, *arguments, **options)

    monkeypatch.setattr(Worker, "stream", dying)
    with Decoders(jobs, 1, 60, fast=False) as decoders:
        ends = {job.clip: error and error.reason for job, piece, error in decoders if not piece}
    assert ends == {"0": None, "1": "setup", "2": None}


def test_fetch_reads_a_film_once_and_extraction_resumes_among_its_cues(tmp_path, monkeypatch):
    clock_video(tmp_path / "film.mkv", 40)
    (tmp_path / "broken.mkv").write_text("not a film")
    rows = [
        {"clip": f"{film}{n}", "path": f"{film}.mkv", "start": 2 * n, "end": 2 * n + 3}
        for n in range(21)
        for film in ("film", "broken")
    ]
    steps, calls, stream = clip_workspace(tmp_path, rows, *QUICK), [], Worker.stream

    def counting(worker, function, *arguments, **options):
        calls.append(function)
        return stream(worker, function, *arguments, **options)

    monkeypatch.setattr(Worker, "stream", counting)
    assert steps.fetch().fetched == 20
    assert calls == [checker.probe] * 2
    assert (outcomes(steps)["film20"], outcomes(steps)["broken3"]) == ("wrong_length", "corrupt")

    deliver = Decoders.__iter__

    def interrupted(decoders):
        for number, delivery in enumerate(deliver(decoders)):
            if number == 21:  # in the middle of a cue
                raise KeyboardInterrupt
            yield delivery

    with monkeypatch.context() as patch:
        patch.setattr(Decoders, "__iter__", interrupted)
        with pytest.raises(KeyboardInterrupt):
            steps.extract()
    calls.clear()
    result = steps.extract()["appearance"]
    assert (result.extracted + result.up_to_date, result.failed) == (20, 0)
    assert 0 < result.up_to_date < 20
    assert len(calls) <= 2


@pytest.mark.parametrize(
    ("start", "end", "wanted"),
    [
        (0, None, [1, 3, 5, 7]),
        (2, 6, [2.5, 3.5, 4.5, 5.5]),
        (4, 20, [4.5, 5.5, 6.5, 7.5]),
        (1, 1.2, [1, 1, 1.1, 1.1]),
    ],
)
def test_a_count_is_spread_evenly_over_the_seconds_that_exist(tmp_path, start, end, wanted):
    segment = Segment(str(clock_video(tmp_path / "a.mkv", 8)), start, end)
    times, pixels = sampled(segment, Sampling(None, count=4))
    assert [shown_time(frames[0]) for frames in pixels] == wanted
    assert times == pytest.approx((np.arange(4) + 0.5) * (min(end or 8, 8) - start) / 4)


def test_a_count_trusts_timestamps_and_not_the_header(tmp_path, ffmpeg):
    """A cut without encoding keeps the frames back to its keyframe, and announces them."""
    whole = clock_video(tmp_path / "whole.mp4", 12)
    run_ffmpeg("-ss", 8, "-i", whole, "-c", "copy", tmp_path / "cut.mp4")
    pixels = sampled(tmp_path / "cut.mp4", Sampling(None, count=4))[1]
    assert [shown_time(frames[0]) for frames in pixels] == [8.5, 9.5, 10.5, 11.5]


def test_a_motion_model_can_have_its_own_window_and_resizing(tmp_path):
    path, offsets = clock_video(tmp_path / "a.mp4", 4), centred_offsets(16, 0.2)
    window = partial(Sampling, None, offsets, count=1)
    (whole,) = sampled(path, window())[1]
    assert [*map(shown_time, whole)] == [(5 + 2 * n) / 10 for n in range(16)]
    (small,) = sampled(path, window(resize=Resize(32, Image.Resampling.BILINEAR)))[1]
    wanted = [Image.fromarray(frame).resize((48, 32), Image.Resampling.BILINEAR) for frame in whole]
    assert np.array_equal(small, np.array(wanted))
