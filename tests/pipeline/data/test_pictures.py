import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support.archives import tar_of
from tests.support.videos import clock_video, every_second, sampled, seconds_fetched
from tests.support.workspaces import clip_workspace, outcomes, pipeline_in
from vidmt import open_features
from vidmt.errors import ClipError
from vidmt.pipeline.data.sources.names import Listing, clips_among
from vidmt.pipeline.data.video.probe import probe
from vidmt.pipeline.data.video.sampling import MOTION_OFFSETS, Sampling
from vidmt.records import Clip, Segment

QUICK = ["features.appearance.model=test_resnet", "features.appearance.weights=random"]
NOISE = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)


def grey(path, level=0, size=(40, 24)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size, level).save(path)
    return path


def seen(path):
    (frames,) = sampled(path)[1]
    return frames[0]


def levels(segment, sampling=None):
    return sampled(segment, sampling)[1][:, 0, 0, 0, 0].tolist()


def files_of(steps):
    with steps.workspace.ledger() as ledger:
        return {clip: each.path or each.reason for clip, each in ledger.downloads().items()}


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".webp"])
def test_a_picture_is_upright_by_its_exif_tag(tmp_path, suffix):
    path, exif = tmp_path / f"a{suffix}", Image.Exif()
    for exif[0x0112] in range(10):
        Image.fromarray(NOISE).save(path, exif=exif)
        with Image.open(path) as image:
            assert np.array_equal(seen(path), ImageOps.exif_transpose(image))
    Image.fromarray(NOISE).save(path, exif=b"Exif\0\0damaged")
    assert seen(path).shape == NOISE.shape


@pytest.mark.parametrize(
    ("name", "mode", "colour", "options", "wanted"),
    [
        ("a.jpg", "CMYK", (0, 255, 255, 0), {}, (255, 0, 0)),
        ("a.jpg", "L", 90, {"progressive": True}, (90, 90, 90)),
        ("a.png", "1", 1, {}, (255, 255, 255)),
        ("a.png", "I;16", 100 * 257, {}, (100, 100, 100)),
        ("a.png", "I;16", 700, {"transparency": 700}, (255, 255, 255)),
        ("a.png", "P", (10, 200, 30), {}, (10, 200, 30)),
        ("a.png", "P", (10, 200, 30), {"transparency": 0}, (255, 255, 255)),
        ("a.png", "LA", (0, 128), {}, (127, 127, 127)),
        ("a.png", "RGBA", (0, 0, 255, 0), {}, (255, 255, 255)),
        ("a.webp", "RGBA", (0, 0, 255, 128), {"lossless": True}, (127, 127, 255)),
        ("a.jpeg", "RGB", (1, 2, 3), {"format": "PNG"}, (1, 2, 3)),
    ],
)
def test_every_colour_mode_gives_what_a_viewer_shows(tmp_path, name, mode, colour, options, wanted):
    Image.new(mode, (40, 24), colour).save(tmp_path / name, **options)
    probe(str(tmp_path / name), "")
    assert np.abs(seen(tmp_path / name) - np.array(wanted)).max() <= 1


def test_a_picture_is_one_frame_for_every_sampling(tmp_path):
    path = grey(tmp_path / "a.png", 7)
    assert levels(path, Sampling(30.0)) == [7]
    assert levels(path, Sampling(None, count=3)) == [7] * 3
    assert sampled(path, Sampling(1.0, MOTION_OFFSETS, 32))[1].shape == (1, 8, 32, 32, 3)
    assert seen(grey(tmp_path / "wide.png", size=(8192, 512))).shape == (256, 4096, 3)


def png_announcing(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    checksum = struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + checksum + b"\0\0\0\0IDAT"


def test_a_bad_picture_is_refused_with_its_cause(tmp_path):
    cases = [
        (b"", "corrupt", "empty"),
        (b"<html>Not found</html>", "corrupt", "JPEG, PNG or WebP"),
        (png_announcing(12_000, 11_000), "too_large", "120 megapixels"),
        (png_announcing(90_000, 90_000), "too_large", "120 megapixels"),
        (png_announcing(1000, 10), "too_large", "20 to 1"),
    ]
    for suffix in (".jpg", ".png", ".webp"):
        Image.fromarray(NOISE).save(whole := tmp_path / f"whole{suffix}")
        cases.append((whole.read_bytes()[:-100], "corrupt", "cannot be decoded"))
    for number, (content, reason, message) in enumerate(cases):
        (path := tmp_path / f"{number}.jpg").write_bytes(content)
        for use in (sampled, lambda path: probe(str(path), "")):
            with pytest.raises(ClipError, match=message) as caught:
                use(path)
            assert caught.value.reason == reason


def test_frames_follow_their_numbers_and_take_the_first_ones_shape(tmp_path):
    for number in range(1, 13):
        grey(tmp_path / f"frame_{number}.png", number, (40, 24 + number))
    grey(tmp_path / "cover.png")
    (tmp_path / "._frame_1.png").touch()
    assert levels(tmp_path) == [*range(1, 13)]
    assert levels(tmp_path, Sampling(None, count=4)) == [2, 5, 8, 11]
    assert levels(Segment(str(tmp_path), 0, 4)) == [2, 5, 8, 11]
    (tmp_path / "frame_5.png").write_text("broken")
    with pytest.raises(ClipError, match=r"frame_5\.png: cannot be decoded"):
        probe(str(tmp_path), "")
    grey(tmp_path / "flow_x_20.png")
    with pytest.raises(ClipError, match="not of one series"):
        sampled(tmp_path)


FILES = "a.mp4 a.jpg b.PNG c.webm x/1.mp4 y/1.mp4 xx/2.mp4 d/01.jpg d.jpg v.1.mp4 ._e.jpg"


@pytest.mark.parametrize(
    ("clip", "wanted"),
    [
        *[(Clip(name, "train"), "a.mp4") for name in ("a", "a.mp4", "./a.mp4", "s/a")],
        *[(Clip(name, "train"), "b.PNG") for name in ("b", "b.png", "b.jpg")],
        *[(Clip(name, "train"), "") for name in ("b.mp4", "c.jpg", "x/2", "z/1.mp4", "._e")],
        (Clip("a.jpg", "train"), "a.jpg"),
        (Clip("c.mp4", "train"), "c.webm"),
        (Clip("y/1.mp4", "train"), "y/1.mp4"),
        (Clip("1", "train"), "x/1.mp4 y/1.mp4"),
        (Clip("v.1", "train"), "v.1.mp4"),
        (Clip("d", "train"), "d"),
        (Clip("b", "train", 1, 2), ""),
        (Clip("b", "train", location="gone/b.mp4"), ""),
        (Clip("cue", "train", 1, 2, "x/1.mp4"), "x/1.mp4"),
    ],
)
def test_which_files_bear_a_name(clip, wanted):
    listing = Listing.of([f"/s/{name}" for name in FILES.split()], [clip])
    found = listing.named(clip) or listing.pictures(clip)
    assert [str(each.path) for each in found] == [f"/s/{name}" for name in wanted.split()]


def test_posters_are_not_among_a_folders_clips():
    assert clips_among(["a.jpg", "a.mp4", "b.png", "c.txt"]) == ["a.mp4", "b.png"]


def test_a_poster_never_displaces_its_video(tmp_path):
    steps = clip_workspace(tmp_path, ["a", "broken", "late", "packed"], *QUICK)
    for name in ("a", "broken", "late", "packed"):
        grey(tmp_path / f"clips/{name}.jpg")
    video = clock_video(tmp_path / "clips/a.mp4", 2).read_bytes()
    (tmp_path / "clips/broken.mp4").write_bytes(video[:99])
    (tmp_path / "clips/more.tar.gz").write_bytes(tar_of({"packed.mp4": video}))
    steps.fetch()
    assert (files_of(steps)["late"], files_of(steps)["broken"]) == ("clips/late.jpg", "corrupt")
    clock_video(tmp_path / "clips/late.mp4", 2)
    steps.fetch()
    for clip in ("a", "late", "packed"):
        assert seconds_fetched(steps.workspace, clip) == every_second(0, 2)

    steps.extract()
    (tmp_path / "clips/a.mp4").unlink()  # to save space
    for other in (steps, pipeline_in(tmp_path, *QUICK, "features.appearance.fps=2"), steps):
        other.fetch()
        other.extract()
    assert outcomes(steps)["a"] == "not_found"
    assert len(open_features(tmp_path, "appearance", QUICK)["a"].values) == 2


def test_pictures_and_frames_reach_the_store_without_ffmpeg(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    names = [f"{number}.jpg" for number in range(30)]
    rows = [*names, "packed", "frames", {"clip": "given", "path": "elsewhere/"}]
    steps = clip_workspace(tmp_path, rows, *QUICK, "features.appearance.precision=exact")
    for number, name in enumerate(names):
        grey(tmp_path / "clips" / name, 8 * number, (40, 24 + number % 3))
    for number in range(3):
        grey(tmp_path / f"clips/frames/f{number}.jpg", 8 * number)
    shutil.copytree(tmp_path / "clips/frames", tmp_path / "elsewhere")
    members = {"x/packed.jpg": (tmp_path / "clips/3.jpg").read_bytes()}
    (tmp_path / "clips/more.tar.gz").write_bytes(tar_of(members))
    (tmp_path / "clips/7.jpg").write_text("broken")
    assert dict(steps.fetch()) == {"new": 32, "fetched": 32, "missing": 1, "pending": 0}
    assert steps.extract()["appearance"].extracted == 32
    store = steps.workspace.store(steps.workspace.recipe("appearance").name)
    assert [len(store[clip].values) for clip in ("0.jpg", "frames", "given")] == [1, 3, 3]
    distances = {n: np.abs(store[n].values - store["packed"].values).max() for n in store}
    assert {clip for clip, distance in distances.items() if distance < 1e-5} == {"3.jpg", "packed"}

    grey(tmp_path / "clips/frames/f1.jpg", 200)
    assert (steps.fetch().new, steps.extract()["appearance"].extracted) == (1, 1)


def test_no_clip_is_cut_from_frames(tmp_path):
    rows = [{"clip": "a", "path": "f", "start": 5, "end": 7}]
    for number in range(4):
        grey(tmp_path / f"f/{number}.png", number)
    grey(tmp_path / "clips/b.png")
    steps = clip_workspace(tmp_path, [*rows, "b"])
    steps.fetch()
    assert outcomes(steps)["a"] == "ambiguous"
    assert pipeline_in(tmp_path, "videos.local_files=clips").fetch().new == 1
