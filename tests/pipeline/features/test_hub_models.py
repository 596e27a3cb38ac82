"""Hugging Face encoders, from files to stores."""

import numpy as np
import pytest
from PIL import Image

from reference.agreement import cosines
from reference.clips import drawn_clip, scene
from reference.encoders import image_encoder, video_encoder
from tests.support.encoders import save_encoder
from tests.support.videos import sampled
from tests.support.workspaces import pipeline_in
from vidmt import extract_features, open_features
from vidmt.models.extractors.image_encoder import ImageEncoder
from vidmt.pipeline.data.video.sampling import Sampling


def test_pictures_of_different_sizes_share_a_batch(tmp_path, monkeypatch):
    model, random = save_encoder(tmp_path / "models/clip", "clip"), np.random.default_rng(0)
    shapes = [(60, 90), (75, 50), (60, 90), (120, 121), (75, 50)]
    images = {
        tmp_path / f"{n}.png": Image.fromarray(scene(random, *s)[0]) for n, s in enumerate(shapes)
    }
    for file, image in images.items():
        image.save(file)
    batches, forward = [], ImageEncoder.forward
    monkeypatch.setattr(
        ImageEncoder, "forward", lambda *a: batches.append(len(a[1])) or forward(*a)
    )
    settings = ["features.appearance.model=models/clip", "features.appearance.precision=exact"]
    pipeline_in(tmp_path, *settings).extract(["appearance"], [*images])
    assert batches == [5]
    store = open_features(tmp_path, "appearance")
    found = np.concatenate([store[file.stem].values for file in images])
    assert cosines(found, image_encoder(model)([*images.values()])[0]).min() >= 0.9999


@pytest.mark.parametrize("shrunk_by_the_decoders", [True, False])
def test_videomae_sees_sixteen_frames_through_its_processor(
    tmp_path, monkeypatch, shrunk_by_the_decoders
):
    model, video = (
        save_encoder(tmp_path / "videomae", "videomae"),
        drawn_clip(tmp_path / "a.mp4", 3, 120, 212),
    )
    if not shrunk_by_the_decoders:
        file = model / "video_preprocessor_config.json"
        file.write_text(file.read_text().replace('"resample": 2', '"resample": 3'))
    monkeypatch.chdir(tmp_path)
    settings = ["model=./videomae", "precision=exact", "frames=2"]
    found = extract_features(video, "motion", [f"features.motion.{each}" for each in settings])
    offsets = tuple((frame - 7.5) * 4 / 30 for frame in range(16))
    times, windows = sampled(video, Sampling(None, offsets, count=2))
    wanted = np.array([video_encoder(model)(frames).mean(dim=0) for frames in windows])
    assert found.times.tolist() == times.tolist()
    assert cosines(found.values, wanted).min() >= 0.9999
