import av
import numpy as np
import pytest

from tests.support.videos import pattern_video, rotate, run_ffmpeg, sampled
from vidmt.errors import ClipError
from vidmt.pipeline.data.video import pixels, probe
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.records import Reason
from vidmt.storage.files import short_digest

BT709 = "setparams=range=tv:color_primaries=bt709:color_trc=bt709:colorspace=bt709"
BT2020 = "p=bt2020:m=bt2020nc:npl=203"
# zscale's options, the pixel format, and whether the digest is marked.
SPACES = {
    "pq": (f"t=smpte2084:{BT2020}", "yuv420p10le", True),
    "pq-full-range": (f"t=smpte2084:{BT2020}:r=pc", "yuv444p12le", True),
    "pq-rgb": ("t=smpte2084:p=bt2020:m=gbr:r=pc:npl=203", "gbrp12le", True),
    "hlg": (f"t=arib-std-b67:{BT2020}:agamma=0", "yuv420p10le", True),
    "hlg-8-bit": (f"t=arib-std-b67:{BT2020}:agamma=0", "yuv420p", True),
    "ictcp": ("t=smpte2084:p=bt2020:m=ictcp:npl=203", "yuv420p10le", True),
    "bt2020": (BT2020, "yuv420p10le", True),
    "display-p3": ("p=smpte432", "yuv420p", True),
    "ycgco": ("m=ycgco", "yuv420p", False),
    "chroma-derived": ("m=chroma-derived-nc", "yuv420p", False),
    "full-range": ("r=pc", "yuv420p", False),
    "10-bit-full-range": ("r=pc", "yuv422p10le", False),
}


def converted(source, path, filters):
    run_ffmpeg("-i", source, "-vf", filters, "-c:v", "ffv1", path)
    return path


@pytest.fixture
def original(tmp_path, ffmpeg):
    """Smooth colours that stay below the knee and inside BT.709."""
    colours = "geq=lum='70+90*X/W':cb='104+48*Y/H':cr='152-48*X/W'"
    return pattern_video(tmp_path / "a.mkv", 1, f"-vf {colours},{BT709} -c:v ffv1")


@pytest.mark.parametrize("name", SPACES)
def test_every_colour_space_gives_the_same_picture(original, tmp_path, name):
    options, pixel_format, marked = SPACES[name]
    path = converted(original, tmp_path / "b.mkv", f"zscale={options},format={pixel_format}")
    for sampling in (Sampling(1.0), Sampling(1.0, crop=32)):
        ours, wanted = (sampled(each, sampling)[1].astype(int) for each in (path, original))
        assert np.abs(ours - wanted).mean() < 2
    assert probe.probe(str(path), "").digest == short_digest(path) + "+hdr" * marked
    assert probe.is_hdr(str(path)) == marked


def test_constant_luminance_gives_the_same_picture(original, tmp_path):
    # zscale would linearise as a display does and encode as a camera does, changing the picture.
    curve = "maxval*pow((val/maxval+0.099)/1.099,1/0.45)"
    linear = f"zscale=m=gbr:r=pc,format=gbrp16le,lutrgb=r='{curve}':g='{curve}':b='{curve}'"
    encode = "zscale=tin=linear:t=bt709:m=bt2020c:r=tv,format=yuv420p10le"
    path = converted(original, tmp_path / "b.mkv", f"{linear},{encode}")
    assert np.abs(sampled(path)[1].astype(int) - sampled(original)[1]).mean() < 2


def test_hdr_is_told_by_the_stream_when_the_container_says_otherwise(shared):
    assert probe.is_hdr(str(shared / "odd-videos/hdr.mp4"))


def shown_greys(folder, codes):
    """The SDR values of bars with those 10-bit PQ codes."""
    luma = np.tile(np.array(codes, "<u2").repeat(16), 64)
    (folder / "raw").write_bytes(luma.tobytes() + np.full(len(luma) // 2, 512, "<u2").tobytes())
    source = ("-f", "rawvideo", "-pix_fmt", "yuv420p10le", "-s", f"{16 * len(codes)}x64")
    output = ("-color_trc", "smpte2084", "-c:v", "ffv1", "-y", folder / "a.mkv")
    run_ffmpeg(*source, "-i", folder / "raw", *output)
    return sampled(folder / "a.mkv")[1][0, 0, 0, ::16, 1].tolist()


def test_white_makes_room_for_highlights_only_where_there_are_some(tmp_path, ffmpeg):
    codes = [64, 397, 573, 636, 723, 940]  # 0, 26 (a grey card), 203, 400, 1,000 and 10,000 nits
    black, grey, white, *highlights = shown_greys(tmp_path, codes)
    assert (black, grey) == (0, pytest.approx(255 * (26 / 203) ** (1 / 2.4), abs=1))
    assert 235 <= white <= 245
    assert white < highlights[0] < highlights[1] < highlights[2] == 255
    assert shown_greys(tmp_path, codes[:3]) == [black, grey, 254]


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("tags", ["", "-color_primaries bt2020"])
def test_cropping_before_converting_takes_the_same_window(tmp_path, ffmpeg, degrees, tags):
    source = pattern_video(tmp_path / "a.mp4", 1, f"-vf hue=s=0.2 {tags}", size="250x148")
    rotate(source, degrees)
    wanted = pixels.centre_crop(sampled(source)[1][0, 0], 62)
    cropped = sampled(source, Sampling(1.0, crop=62), fast=True)[1][0, 0]
    assert 0 < np.abs(cropped.astype(int) - wanted).mean() < 2
    if not tags:
        assert np.array_equal(sampled(source, Sampling(1.0, crop=62))[1][0, 0], wanted)


@pytest.mark.parametrize("matrix", range(19))
def test_any_matrix_gives_a_picture_or_fails_that_clip(tmp_path, ffmpeg, matrix):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 10)
        stream.width = stream.height = 64
        grey = av.VideoFrame.from_ndarray(np.full((96, 64), 128, np.uint8), "yuv420p")
        container.mux([*stream.encode(grey), *stream.encode()])
    tag = f"h264_metadata=matrix_coefficients={matrix}"
    run_ffmpeg("-i", tmp_path / "a.mp4", "-c", "copy", "-bsf:v", tag, tmp_path / "a.ts")
    if matrix in (15, 16, 17):
        with pytest.raises(ClipError, match="its colours are coded as"):
            sampled(tmp_path / "a.ts")
    else:
        assert np.abs(sampled(tmp_path / "a.ts")[1].astype(int) - 130).max() <= 2


@pytest.mark.parametrize("error", [ValueError("odd"), MemoryError(), OSError(5, "I/O error")])
def test_no_exception_escapes_as_anything_but_a_clip_error(original, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(pixels.Screen, "show", fail)
    monkeypatch.setattr(probe, "short_digest", fail)
    for use in (sampled, lambda path: probe.probe(str(path), "")):
        with pytest.raises(ClipError) as caught:
            use(original)
        assert caught.value.reason == Reason.SETUP  # which does not condemn the file


@pytest.mark.downloads
@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_gives_the_features_of_its_sdr_original(shared, ffmpeg, tmp_path, transfer):
    import timm
    import torch
    from PIL import Image

    model = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_data_config({}, model=model))
    clip = shared / "clips/vatex/G0mjFqytJt4_000152_000162.mp4"
    sdr = converted(clip, tmp_path / "sdr.mkv", f"fps=1,{BT709}")
    hdr = converted(sdr, tmp_path / "hdr.mkv", f"zscale=t={transfer}:{BT2020},format=yuv420p10le")
    with torch.no_grad():
        features = [
            model(torch.stack([prepare(Image.fromarray(frame)) for frame in frames[:, 0]]))
            for _, frames in (sampled(path, Sampling(0.5)) for path in (sdr, hdr))
        ]
    assert torch.cosine_similarity(*features).min() >= 0.95


@pytest.mark.parametrize("transfer", ["unknown", "smpte2084"])
def test_dolby_vision_is_refused_unless_it_has_a_base_layer(tmp_path, original, transfer):
    """An ordinary stream under Dolby Vision's tag stands in for a real one."""
    options = ("-vf", f"setparams=color_trc={transfer}", "-c:v", "libx265", "-tag:v", "hvc1")
    run_ffmpeg("-i", original, *options, "-x265-params", "log-level=none", tmp_path / "a.mp4")
    # Older ffmpeg refuses to write that tag.
    (tmp_path / "a.mp4").write_bytes((tmp_path / "a.mp4").read_bytes().replace(b"hvc1", b"dvh1"))
    if transfer == "unknown":
        with pytest.raises(ClipError, match="Dolby Vision"):
            sampled(tmp_path / "a.mp4")
    else:
        assert sampled(tmp_path / "a.mp4")[1].any()
