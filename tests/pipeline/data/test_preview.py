import io

import av
import numpy as np
import pytest
from PIL import Image

from tests.support.videos import clock_video, rotate, sampled, shown_time
from vidmt.pipeline.data.video.preview import MAX_SMOOTH_SECONDS, SHEET_COLUMNS, preview
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.records import Segment


def frames_of(made):
    with av.open(io.BytesIO(made.video)) as video:
        return {frame.time: frame.to_ndarray(format="rgb24") for frame in video.decode()}


def thumbnails_of(made):
    sheet, count = np.asarray(Image.open(io.BytesIO(made.sheet))), len(made.times)
    lines = np.vsplit(sheet, -(-count // SHEET_COLUMNS))
    return [each for line in lines for each in np.hsplit(line, min(count, SHEET_COLUMNS))][:count]


@pytest.mark.parametrize("suffix", [".mkv", ".ts", ".avi"])
def test_the_sheet_and_the_video_hold_the_very_frames_that_extractors_see(tmp_path, suffix):
    segment = Segment(str(clock_video(tmp_path / f"a{suffix}", 9, fps=30)), 5.21, 8.4)
    times, pixels = sampled(segment, Sampling(None, count=19))
    seen = [shown_time(each[0]) for each in pixels]
    made = preview(segment, 19)
    assert made.times == pytest.approx(times)
    assert [*map(shown_time, thumbnails_of(made))] == seen
    frames = frames_of(made)
    assert [shown_time(frames[max(t for t in frames if t <= at + 1e-5)]) for at in times] == seen


def test_a_long_clip_goes_on_as_its_chosen_frames_alone(tmp_path):
    made = preview(Segment(str(clock_video(tmp_path / "a.mp4", 200, fps=1))), [150.5, 190.5])
    assert [time for time in frames_of(made) if time >= MAX_SMOOTH_SECONDS] == [150, 190, 200]


def test_a_phones_clip_is_upright_and_small_and_loses_its_tags(tmp_path):
    plain, tagged = clock_video(tmp_path / "a.mp4", 0.2, size=(960, 540)), tmp_path / "b.mp4"
    with av.open(plain) as source, av.open(tagged, "w") as copy:
        copy.metadata["title"] = "at my home"
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda each: each.size, source.demux()):
            packet.stream = stream
            copy.mux(packet)
    rotate(tagged, 90)
    made = preview(Segment(str(tagged)), [0.5])
    assert b"at my home" in tagged.read_bytes() and b"at my home" not in made.video
    assert frames_of(made)[0].shape == (480, 270, 3)


def test_a_folder_of_frames_plays_in_the_first_ones_shape_and_colours(tmp_path):
    for number in range(1, 13):
        Image.new("RGB", (41, 24 + number), (20 * number, 200, 30)).save(tmp_path / f"{number}.png")
    made = preview(Segment(str(tmp_path)), 4)
    colours = np.array([(20 * number, 200, 30) for number in (2, 5, 8, 11)])
    assert np.abs(np.mean(thumbnails_of(made), axis=(1, 2)) - colours).max() < 5
    assert np.abs(frames_of(made)[4].mean(axis=(0, 1)) - colours[1]).max() < 5
