"""Tiny models of transformers' real classes, with random weights, saved as the Hub holds them."""

import torch
import transformers as hf

TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 48}
MLP = {"intermediate_size": 40}
SQUARE = {"height": 48, "width": 48}
CROP = {"size": {"shortest_edge": 56}, "crop_size": SQUARE}
TEXT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 9, **MLP}


def _parts(kind):
    vision = TINY | MLP | {"patch_size": 8}
    towers = {"vision_config": vision, "text_config": TEXT}
    match kind:
        case "siglip":
            return hf.SiglipModel(hf.SiglipConfig(**towers)), hf.SiglipImageProcessor(size=SQUARE)
        case "clip":
            config = hf.CLIPConfig(**towers, projection_dim=24)
            return hf.CLIPModel(config), hf.CLIPImageProcessor(**CROP)
        case "dinov2":
            config = hf.Dinov2WithRegistersConfig(**TINY, patch_size=8)
            return hf.Dinov2WithRegistersModel(config), hf.BitImageProcessor(**CROP)
        case "vit":
            model = hf.ViTForImageClassification(hf.ViTConfig(**vision))
            return model, hf.ViTImageProcessor(size=SQUARE)
        case "vit_mae":
            return hf.ViTMAEModel(hf.ViTMAEConfig(**vision)), hf.ViTImageProcessor(size=SQUARE)
        case "videomae":
            model = hf.VideoMAEForVideoClassification(hf.VideoMAEConfig(**vision, num_frames=16))
            return model, hf.VideoMAEVideoProcessor(**CROP)
        case "timesformer":
            model = hf.TimesformerModel(hf.TimesformerConfig(**vision, num_frames=8))
            return model, hf.TimesformerVideoProcessor(**CROP)
        case "vivit":
            config = hf.VivitConfig(**TINY, **MLP, num_frames=4, tubelet_size=[2, 8, 8])
            return hf.VivitForVideoClassification(config), hf.VivitVideoProcessor(**CROP)
        case "vjepa2":
            predictor = {"pred_hidden_size": 16, "pred_num_attention_heads": 1}
            config = hf.VJEPA2Config(**TINY, **predictor, crop_size=48, frames_per_clip=4)
            return hf.VJEPA2Model(config), hf.VJEPA2VideoProcessor(crop_size=48)


def save_encoder(folder, kind, seed=0):
    torch.manual_seed(seed)
    model, processor = _parts(kind)
    with torch.no_grad():
        for weight in model.parameters():  # as initialised, a model hardly heeds its input
            weight.add_(0.1 * torch.randn_like(weight))
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
