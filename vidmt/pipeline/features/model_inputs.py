"""Which frames a recipe's model is given."""

from vidmt.models.extractors.hub import BILINEAR, is_transformers, video_input
from vidmt.pipeline.data.video.sampling import Resize, Sampling, centred_offsets
from vidmt.pipeline.workspace import Workspace, local_model
from vidmt.records import Recipe

# As in Kinetics' usual 8 x 8, 16 x 4 and 32 x 2 frames of a video at 30 fps.
WINDOW_SECONDS = 64 / 30


def sampling_of(workspace: Workspace, recipe: Recipe) -> Sampling:
    """For a video encoder this may ask the Hub, so call it only when there is work to do."""
    if recipe.feature != "motion" or not is_transformers(recipe.model):
        return Sampling.of(recipe)
    folder = local_model(workspace.root, workspace.config.features.motion.model)
    window, short_side = video_input(str(folder or recipe.model))
    # The decoders take the processor's first step, since whole frames would swamp their pipes.
    resize = Resize(short_side, BILINEAR) if short_side else None
    offsets = centred_offsets(window, WINDOW_SECONDS / window)
    return Sampling(recipe.fps, offsets, count=recipe.frames, resize=resize)
