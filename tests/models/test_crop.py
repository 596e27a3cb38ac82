import pytest
import torch

from tests.support.encoders import save_encoder
from vidmt.models.extractors.appearance import Appearance
from vidmt.models.extractors.base import Setup
from vidmt.models.extractors.crop import Crop, crop_of
from vidmt.records import Recipe


@pytest.mark.parametrize(
    ("kind", "share", "square"), [("siglip", 1, False), ("clip", 48 / 56, True)]
)
def test_a_processor_squashes_or_crops(tmp_path, kind, share, square):
    found = crop_of(str(save_encoder(tmp_path, kind)))
    assert found == Crop(pytest.approx(share, abs=0.02), square)


def test_a_timm_models_crop_is_what_its_extractor_takes():
    extractor = Appearance(Setup(Recipe("appearance", "resnet10t", "random")))
    rows = torch.arange(256, dtype=torch.uint8)[:, None, None].expand(1, 1, 256, 400, 3)
    kept = extractor.preprocess(rows).float()
    assert crop_of("resnet10t") == Crop(
        pytest.approx(float(kept.max() - kept.min()) / 255, abs=0.01), True
    )


def test_a_model_that_is_not_here_has_no_known_crop(tmp_path):
    assert crop_of(str(tmp_path)) is crop_of("hf-hub:someone/model") is None
