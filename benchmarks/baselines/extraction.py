"""The usual extraction script.

Each extractor decodes for itself with decord, preprocesses with torchvision, runs float32 eager
torch on a clip's frames as one batch, and saves `.npy`. Weights, frames, input sizes and the number
of proposals are vidmt's. With `--half` the models run under autocast, in the number format of
vidmt's `fast`.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from reference.extraction import appearance, motion, objects

WINDOW = (np.arange(8) - 3.5) * 8 / 30


def read_frames(path, offsets):
    import decord

    reader = decord.VideoReader(str(path))
    rate = reader.get_avg_fps()
    times = np.arange(0.5, max(len(reader) / rate, 0.51))[:, None] + offsets
    index = np.clip(times * rate + 1e-6, 0, len(reader) - 1).astype(int)
    distinct, places = np.unique(
        index, return_inverse=True
    )  # in order, so that it never seeks back
    return reader.get_batch(distinct).asnumpy()[places.reshape(index.shape)]


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("clips", "weights", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("features", help="comma-separated")
    parser.add_argument("device")
    parser.add_argument("--half", choices=["float16", "bfloat16"])
    arguments = parser.parse_args()
    dtype = arguments.half and getattr(torch, arguments.half)
    builders = {"appearance": appearance, "motion": motion, "objects": objects}
    extractors = {
        name: builders[name](arguments.weights / f"{name}.pth", arguments.device)
        for name in arguments.features.split(",")
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    for path in sorted(arguments.clips.iterdir()):
        for name, extractor in extractors.items():
            frames = read_frames(path, WINDOW if name == "motion" else np.zeros(1))
            with torch.autocast(arguments.device, dtype, enabled=dtype is not None):
                found = extractor(frames)
            for array, tensor in found.items():
                tensor = tensor.half() if tensor.dtype == torch.bfloat16 else tensor
                np.save(arguments.out / f"{path.stem}.{name}.{array}.npy", tensor.cpu().numpy())


if __name__ == "__main__":
    main()
