"""Hugging Face encoders as transformers' own examples run them: a processor, then the model."""

import torch
from transformers import AutoImageProcessor, AutoModel, AutoVideoProcessor


def image_encoder(name, device="cpu"):
    """A function from PIL images to their features and their last hidden states."""
    processor = AutoImageProcessor.from_pretrained(name)
    model = AutoModel.from_pretrained(name).to(device).eval()

    @torch.inference_mode()
    def encode(images):
        inputs = processor(images=images, return_tensors="pt").to(device)
        outputs = getattr(model, "get_image_features", model)(**inputs)
        states = outputs.last_hidden_state
        pooled = states[:, 0] if model.config.model_type == "vit" else outputs.pooler_output
        return pooled.flatten(1).float().cpu(), states.float().cpu()

    return encode


def video_encoder(name):
    """A function from one window's frames, [frames, height, width, 3], to its last states."""
    processor = AutoVideoProcessor.from_pretrained(name)
    model = AutoModel.from_pretrained(name).eval()

    @torch.inference_mode()
    def encode(frames):
        return model(**processor([frames], return_tensors="pt")).last_hidden_state[0]

    return encode
