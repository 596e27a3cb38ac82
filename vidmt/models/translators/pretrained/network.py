"""Loading a base from transformers, without running any code that it brings."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from vidmt.errors import VidmtError, some
from vidmt.models.bases import Base, loading
from vidmt.models.extractors.pretrained import be_quiet

CLASSES = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
LORA_ALPHA = 32  # the same at every rank, so that the best learning rate hardly depends on it


def load_config(base: Base) -> Any:
    be_quiet()
    with loading(base.source):
        config = transformers.AutoConfig.from_pretrained(
            base.source, revision=base.commit, trust_remote_code=False
        )
    if type(config) not in CLASSES or not hasattr(config, "vocab_size"):
        raise VidmtError(
            f"{base.source} is a '{config.model_type}' model; translator.base takes a "
            "sequence-to-sequence model of text, such as Marian, NLLB, M2M100, mBART or T5"
        )
    if getattr(config, "quantization_config", None):
        raise VidmtError(f"{base.source} is quantized; give translator.base the original")
    return config


def load_tokenizer(base: Base) -> Any:
    be_quiet()
    with loading(base.source), warnings.catch_warnings():
        # Marian's asks for sacremoses, which it does not use in encoding.
        warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")
        return transformers.AutoTokenizer.from_pretrained(
            base.source, revision=base.commit, trust_remote_code=False
        )


def load_network(folder: Path, weights: Base | Mapping[str, Tensor], dropout: float) -> Any:
    """The model of the config in `folder`, with the base's weights or with a run's."""
    config = load_config(Base(str(folder)))
    for name in ("dropout", "dropout_rate"):
        if hasattr(config, name):
            setattr(config, name, dropout)
    for name in ("encoder_layerdrop", "decoder_layerdrop"):  # a CUDA graph cannot skip layers
        if hasattr(config, name):
            setattr(config, name, 0.0)
    source, commit = weights if isinstance(weights, Base) else (None, None)
    with loading(source or str(folder.parent)):
        network, report = CLASSES[type(config)].from_pretrained(
            source,
            revision=commit or "main",
            state_dict=None if isinstance(weights, Base) else dict(weights),
            config=config,
            dtype=torch.float32,
            # It gives the weights for reports. A config could also name a kernel on the Hub.
            attn_implementation="eager",
            weights_only=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    if absent := sorted(report["missing_keys"]):
        raise VidmtError(f"{source or folder.parent} lacks the weights {some(absent, 3)}")
    return network


def add_lora(network: Any, rank: int) -> None:
    """To every linear layer but the output layer. All other weights are frozen."""
    import peft  # slow to import

    config = peft.LoraConfig(r=rank, lora_alpha=LORA_ALPHA, target_modules="all-linear")
    peft.inject_adapter_in_model(config, network)
