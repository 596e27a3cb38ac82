"""The usual script for a Hugging Face image encoder.

It opens pictures with Pillow, gives batches of them to transformers' processor and model, and saves
`.npy`. With `--half` the model runs under autocast, in the number format of vidmt's `fast`.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from reference.encoders import image_encoder

BATCH = {"cpu": 8, "cuda": 128}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("pictures", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("model")
    parser.add_argument("device")
    parser.add_argument("--half", choices=["float16", "bfloat16"])
    arguments = parser.parse_args()
    dtype, size = arguments.half and getattr(torch, arguments.half), BATCH[arguments.device]
    encode = image_encoder(arguments.model, arguments.device)
    files = sorted(arguments.pictures.iterdir())
    arguments.out.mkdir(parents=True, exist_ok=True)
    for start in range(0, len(files), size):
        batch = files[start : start + size]
        with torch.autocast(arguments.device, dtype, enabled=dtype is not None):
            features, _ = encode([Image.open(file).convert("RGB") for file in batch])
        for file, row in zip(batch, features, strict=True):
            np.save(arguments.out / f"{file.stem}.npy", row.numpy())


if __name__ == "__main__":
    main()
