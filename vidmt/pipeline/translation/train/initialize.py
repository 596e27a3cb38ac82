"""A model's weights before its first step."""

import torch

from vidmt.errors import VidmtError, some
from vidmt.models.translators.base import TranslationModel
from vidmt.models.translators.layers import Standardize
from vidmt.pipeline.translation.batches import read_video
from vidmt.pipeline.translation.run_tensors import read_weights
from vidmt.pipeline.translation.train.plan import Plan
from vidmt.storage.run import Run

CALIBRATION_CLIPS = 128
CALIBRATION_VALUES = 2**24  # of large clips, fewer are enough


def initialize(model: TranslationModel, plan: Plan) -> None:
    _calibrate(model, plan)
    if plan.parent:
        _copy_weights(model, plan.parent, same_streams=plan.parent.recipes == plan.spec.recipes)


def _calibrate(model: TranslationModel, plan: Plan) -> None:
    """Shows each stream's input layers a sample of the training clips."""
    training = {each.clip for each in plan.train}
    for layer in model.modules():
        if isinstance(layer, Standardize):
            if layer.stream not in plan.stores:
                raise VidmtError(
                    f"{plan.spec.model} has a FeatureInput for '{layer.stream}', which this run "
                    "does not read; make one for each of `sizes.streams`"
                )
            clips = [clip for clip in plan.checksums[layer.stream] if clip in training]
            rows: list[torch.Tensor] = []
            for clip in clips[:CALIBRATION_CLIPS]:
                video = read_video(plan.stores[layer.stream], [clip])
                stride = 1 + video.values.numel() * CALIBRATION_CLIPS // CALIBRATION_VALUES
                rows.append(video.values[video.mask][len(rows) % stride :: stride].clone())
            layer.calibrate(torch.cat(rows).float())


def _copy_weights(model: TranslationModel, parent: Run, same_streams: bool) -> None:
    """Layers for a stream that the parent lacked keep their random weights."""
    problem = f"training.init_from: the weights of {parent.name} do not fit these settings"
    try:
        absent, unused = model.load_state_dict(read_weights(parent), strict=False)
    except RuntimeError as error:
        raise VidmtError(f"{problem}: {str(error).splitlines()[1].strip()}") from None
    if same_streams and (absent or unused):
        raise VidmtError(f"{problem}: only one of the two has {some(absent + unused, 3)}")
