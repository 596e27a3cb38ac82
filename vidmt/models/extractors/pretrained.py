"""Loading a model of the transformers library, whole, and without running code that it brings."""

import os
from typing import Any

import torch
import transformers

from vidmt.errors import VidmtError, some
from vidmt.models.extractors.base import Setup
from vidmt.models.extractors.checkpoints import read_checkpoint


def source(setup: Setup) -> str:
    """The model's folder, or its name on the Hub."""
    return str(setup.config or setup.recipe.model)


def load_processor(automatic: Any, setup: Setup) -> Any:
    be_quiet()
    return automatic.from_pretrained(source(setup), trust_remote_code=False)


def load_config(setup: Setup) -> Any:
    be_quiet()
    return transformers.AutoConfig.from_pretrained(source(setup), trust_remote_code=False)


def load_model(automatic: Any, setup: Setup, config: Any, unused: tuple[str, ...] = ()) -> Any:
    """`unused` are the prefixes of layers that features do not pass, which may be absent."""
    # A config can name an attention kernel on the Hub, which is code too.
    options = {"dtype": torch.float32, "attn_implementation": None}
    if setup.pretrained:
        model, report = automatic.from_pretrained(
            source(setup),
            config=config,
            trust_remote_code=False,
            output_loading_info=True,
            **options,
        )
    else:
        model = automatic.from_config(config, trust_remote_code=False, **options)
        if not setup.weights:
            return model.eval()
        # Through `from_pretrained`, which knows the names that older checkpoints use.
        model, report = type(model).from_pretrained(
            None,
            config=model.config,
            state_dict=read_checkpoint(setup.weights),
            output_loading_info=True,
            **options,
        )
    if absent := sorted(name for name in report["missing_keys"] if not name.startswith(unused)):
        raise VidmtError(f"{setup.weights or source(setup)} lacks {some(absent, 3)}")
    return model.eval()


def be_quiet() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # Else a model without safetensors makes the library ask a service to convert it.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
