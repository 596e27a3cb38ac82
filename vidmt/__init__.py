"""Video-guided machine translation, from clips and captions to a scored translator."""

from importlib import import_module
from typing import Any

__all__ = ["Translator", "VidmtError", "open_features"]

# Imported on first use, so that reading features or asking for help does not load torch.
_HOMES = {
    "Translator": "vidmt.pipeline.translate.translator",
    "VidmtError": "vidmt.errors",
    "open_features": "vidmt.pipeline.workspace",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vidmt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
