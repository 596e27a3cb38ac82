"""Runs of formats 1 and 2, read as format 3. Their files are never rewritten."""

from pathlib import Path
from typing import Any

from vidmt.records import short_hash

Json = dict[str, Any]

TEXT_MODELS = {
    "hierarchical-rnn": "text-rnn",
    "vgt-shallow": "transformer",
    "vgt-deep": "transformer",
}
RNN_FIELDS = ("embedding", "width", "layers", "dropout")
TRANSFORMER_FIELDS = ("width", "layers", "dropout", "heads", "feed_forward")
TRAINING_NAMES = {"optimiser": "optimizer", "doubt": "tailr_gamma"}
NOT_TRAINING = ("covering_penalties", "emphases", "revision", "merges")
TUNING_NAMES = {"coverage": "coverage", "visual_prior": "visual_prior", "emphasis": "video_scale"}
TUNING_FILES = ("lexicon.safetensors", "priors.safetensors")


def description(old: Json, folder: Path) -> Json:
    config, interface, regimen = old["config"], old["interface"], old["regimen"]
    model, corpus = config["translator"]["model"], config.get("corpus", {})
    architecture, video_architecture = _architecture(model, old)
    training = config.get("training", {}) | {
        TRAINING_NAMES.get(name, name): value
        for name, value in regimen.items()
        if name not in NOT_TRAINING
    }
    merges = regimen["merges"]
    training |= {"vocabulary": "words"} if merges is None else {"merges": merges}
    if regimen["schedule"] == "linear":
        training["patience"] = None
    # These formats kept no digest of the data, apart from the hash in the run's name.
    digest = short_hash(folder.name)
    video = {"model": model, "architecture": video_architecture, "recipes": old["recipes"]}
    spec = {
        "text_model": TEXT_MODELS.get(model, model) if old["recipes"] else model,
        "architecture": architecture,
        "training": training,
        "source": corpus.get("source", "en"),
        "target": corpus.get("target", "zh"),
        "mask": config["translator"]["mask"],
        "data": digest,
        "video": video | {"features": digest} if old["recipes"] else None,
    }
    extractors = {
        name: {"model": recipe["model"], "weights": "pretrained"}
        | config.get("features", {}).get(name, {})
        for name, recipe in old["recipes"].items()
    }
    return {"spec": spec, "sizes": interface, "extractors": extractors}


def _architecture(model: str, old: Json) -> tuple[Json, Json]:
    """The fields for text, and those for video."""
    shape, regimen = old["shape"], old["regimen"]
    is_rnn = model in ("spatial-han", "text-rnn", "hierarchical-rnn")
    text = {name: shape[name] for name in (RNN_FIELDS if is_rnn else TRANSFORMER_FIELDS)}
    if model == "spatial-han":
        return text, {"middle": old["interface"]["middle"]}
    if model != "best":
        return text, {}
    return text | {"coverage_length_penalties": regimen.get("covering_penalties", [])}, {
        "feature_dropout": shape.get("feature_dropout", 0.0),
        "pooled_video": shape.get("gist", False),
        "video_scales": regimen.get("emphases", []),
    }


def outcome(old: Json) -> Json:
    return old | {"tuning": {new: old[name] for name, new in TUNING_NAMES.items() if name in old}}


def tensor_name(old: str) -> str:
    return "probabilities" if old == "chances" else old.replace(".gist.", ".pooled.")
