"""Loading a vision-language model whole, and without running code that it brings."""

import inspect
from typing import Any

import torch
import transformers

from vidmt.errors import VidmtError, some
from vidmt.models import bases
from vidmt.models.extractors.pretrained import be_quiet
from vidmt.models.translators.vlm.model import VisionLanguageModel


def load_processor(base: bases.Base) -> Any:
    """It also checks, without the weights, that the base is a model that can be prompted."""
    be_quiet()
    options = {"revision": base.commit, "trust_remote_code": False}
    with bases.loading(base.source):
        config = transformers.AutoConfig.from_pretrained(base.source, **options)
        network = transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING.get(type(config), None)
        takes = inspect.signature(network.forward).parameters if network else {}
        if config.is_encoder_decoder or "mm_encoder_outputs" not in takes:
            raise VidmtError(
                f"{base.source} is a '{config.model_type}' model; translator.model = 'vlm' takes "
                "one that chats about pictures, such as Qwen-VL, Gemma 3, LLaVA or SmolVLM"
            )
        processor = transformers.AutoProcessor.from_pretrained(base.source, **options)
    if not (getattr(processor, "chat_template", None) and hasattr(processor, "image_processor")):
        raise VidmtError(
            f"{base.source} has no chat template for pictures; take its instruction-tuned version"
        )
    return processor


def load_model(base: bases.Base, device: torch.device, dtype: torch.dtype) -> VisionLanguageModel:
    processor = load_processor(base)
    with bases.loading(base.source):
        network, report = transformers.AutoModelForImageTextToText.from_pretrained(
            base.source,
            revision=base.commit,
            trust_remote_code=False,
            attn_implementation=None,  # a config can name a kernel on the Hub, which is code too
            dtype=dtype,
            output_loading_info=True,
        )
        if absent := sorted(report["missing_keys"]):
            raise VidmtError(f"{base.source} lacks {some(absent, 3)}")
        return VisionLanguageModel(network.to(device).eval(), processor)
