"""The defaults of vidmt's translators at each size. A run can be named by them without torch."""

from typing import NamedTuple

from vidmt.hyperparameters import ModelConfig, TrainingConfig
from vidmt.models.translators.configs import (
    BestConfig,
    PretrainedConfig,
    RnnConfig,
    SpatialHanConfig,
    TransformerConfig,
    VgtConfig,
    VgtShallowConfig,
)

# For some ten thousand pairs and a CPU, whichever the model.
SMALL_TRAINING = TrainingConfig(
    optimizer="muon",
    learning_rate=6e-3,
    schedule="linear",
    warmup=50,
    beta2=0.98,
    weight_decay=0.2,
    averaging=0.1,
    epochs=30,
    batch_size=128,
    label_smoothing=0.1,
    tailr_gamma=0.1,
    merges=1500,
)


class Preset(NamedTuple):
    """A model's defaults at one `translator.size`. Settings override any field of either."""

    model: ModelConfig
    training: TrainingConfig = SMALL_TRAINING


SPATIAL_HAN = {
    "paper": Preset(
        SpatialHanConfig(embedding=1024, width=512, layers=2, dropout=0.5),
        TrainingConfig(batch_size=256, max_length=40, vocabulary="words", min_count=5),
    ),
    "small": Preset(
        SpatialHanConfig(embedding=256, width=256, layers=1, dropout=0.25),
        SMALL_TRAINING.model_copy(update={"vocabulary": "words", "min_count": 2}),
    ),
}

RNN_PAPER = Preset(
    RnnConfig(embedding=1024, width=512, layers=2, dropout=0.5),
    TrainingConfig(learning_rate=4e-4, schedule="plateau", weight_decay=1e-5, batch_size=64),
)
RNN_SMALL = Preset(RnnConfig(embedding=256, width=256, layers=1, dropout=0.25))
TEXT_RNN = {"paper": RNN_PAPER, "small": RNN_SMALL}
HIERARCHICAL_RNN = {
    "paper": Preset(RNN_PAPER.model, RNN_PAPER.training.model_copy(update={"batch_size": 128})),
    "small": RNN_SMALL,
}

TRANSFORMER_PAPER = Preset(
    TransformerConfig(
        width=512,
        layers=6,
        heads=8,
        feed_forward=2048,
        dropout=0.3,
        attention_dropout=0.3,
        activation_dropout=0.3,
        embedding_norm=True,
    ),
    TrainingConfig(
        learning_rate=7e-4,
        schedule="inverse_sqrt",
        warmup=4000,
        beta2=0.98,
        weight_decay=1e-5,
        label_smoothing=0.1,
        batch_size=256,
    ),
)
TRANSFORMER_SMALL = Preset(
    TransformerConfig(width=256, layers=2, heads=4, feed_forward=512, dropout=0.15)
)
TRANSFORMER = {"paper": TRANSFORMER_PAPER, "small": TRANSFORMER_SMALL}


def _video_guided(config: type[VgtConfig]) -> dict[str, Preset]:
    """The text-only Transformer's. Yang et al.'s code has none of the video options on."""
    paper, small = TRANSFORMER_PAPER, TRANSFORMER_SMALL
    off = dict.fromkeys(config.video_fields, False)
    return {
        "paper": Preset(config.model_validate(dict(paper.model) | off), paper.training),
        "small": Preset(config.model_validate(dict(small.model)), small.training),
    }


VGT_SHALLOW, VGT_DEEP = _video_guided(VgtShallowConfig), _video_guided(VgtConfig)

BEST_SMALL = Preset(
    BestConfig(
        width=192,
        layers=3,
        heads=4,
        feed_forward=384,
        dropout=0.2,
        masked_lm=True,
        feature_dropout=0.3,
        pooled_video=True,
        coverage_length_penalties=(0.1, 0.25, 0.4),
        video_scales=(1.0, 2.0),
    ),
    SMALL_TRAINING.model_copy(
        update={
            "learning_rate": 1e-2,
            "vocabulary": "joint",
            "merges": 2000,
            "word_dropout": 0.05,
            "bpe_dropout": 0.04,
            "video_dropout": 0.3,
            "length_penalties": (1.2,),
        }
    ),
)
BEST_PAPER = Preset(
    BEST_SMALL.model.model_copy(
        update={"width": 512, "layers": 6, "heads": 8, "feed_forward": 1024}
    ),
    BEST_SMALL.training.model_copy(
        update={
            "learning_rate": 3e-3,
            "batch_size": 512,
            "vocabulary": "bpe",
            "merges": 8000,
            "bpe_dropout": 0.0,
        }
    ),
)
BEST = {"paper": BEST_PAPER, "small": BEST_SMALL}

# For an epoch or two on a CPU, which is too little to overfit.
PRETRAINED_SMALL = Preset(
    PretrainedConfig(dropout=0.0, freeze_embeddings=True),
    TrainingConfig(
        learning_rate=2.5e-3,  # relative to each weight's size
        schedule="linear",
        warmup=20,
        beta2=0.98,
        epochs=2,
        batch_size=48,
        video_dropout=0.2,
        max_length=128,
    ),
)
PRETRAINED_PAPER = Preset(
    PretrainedConfig(dropout=0.1),
    PRETRAINED_SMALL.training.model_copy(
        update={"epochs": 5, "batch_size": 64, "label_smoothing": 0.1}
    ),
)
PRETRAINED = {"paper": PRETRAINED_PAPER, "small": PRETRAINED_SMALL}
