"""Motion: a video encoder of the transformers library, such as VideoMAE."""

import transformers
from torch import Tensor

from vidmt.errors import VidmtError
from vidmt.models.extractors.base import ResizingExtractor, Setup
from vidmt.models.extractors.hub import VIDEO_ENCODERS, video_input
from vidmt.models.extractors.linear import fuse_linear_layers
from vidmt.models.extractors.pretrained import load_config, load_model, load_processor, source


class VideoEncoder(ResizingExtractor):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        name, (window, short_side) = setup.recipe.model, video_input(source(setup))
        config = load_config(setup)
        self.processor = load_processor(transformers.AutoVideoProcessor, setup)
        if short_side not in (None, self.processor.size.get("shortest_edge")):
            raise VidmtError(f"{name}: its processor does not resize as its config file says")
        side = self.processor.crop_size["height"]
        if setup.recipe.size not in (None, side):
            raise VidmtError(
                f"{name} takes only {side} x {side} pixels; remove features.motion.size"
            )
        self.input_pixels = window * side**2
        self.model = load_model(transformers.AutoModel, setup, config, ("pooler.",))
        self.class_token = VIDEO_ENCODERS[config.model_type] == "class token"
        self.options = {"skip_predictor": True} if config.model_type == "vjepa2" else {}
        fuse_linear_layers(self.model, config.hidden_act)

    def preprocess(self, samples: Tensor) -> Tensor:
        inputs = self.processor(
            list(samples.movedim(-1, 2)),
            input_data_format="channels_first",
            do_sample_frames=False,
            return_tensors="pt",
        )
        return inputs[self.model.main_input_name].to(samples.device)

    def forward(self, samples: Tensor) -> Tensor:
        with self.autocast():
            states = self.model(samples, **self.options).last_hidden_state
        return states[:, 0] if self.class_token else states.float().mean(dim=1)
