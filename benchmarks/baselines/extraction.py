"""The usual extraction script.

Each extractor decodes for itself with decord, preprocesses with torchvision, runs float32 eager
torch on a clip's frames as one batch, and saves `.npy`. Weights, frames, input sizes and the number
of proposals are vidmt's.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import torch
from torchvision import ops, transforms

WINDOW = (np.arange(8) - 3.5) * 8 / 30


def appearance(weights, device="cpu", name="resnet152.tv_in1k"):
    import timm

    model = timm.create_model(name, pretrained=weights is None, checkpoint_path=weights)
    model.reset_classifier(0)
    model.to(device).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_data_config({}, model=model))

    def features(frames):
        images = [prepare(transforms.functional.to_pil_image(frame)) for frame in frames[:, 0]]
        return {"values": model(torch.stack(images).to(device))}

    return features


def motion(weights, device="cpu", size=224):
    with warnings.catch_warnings(action="ignore"):
        from pytorchvideo.models.hub import i3d_r50
    model = i3d_r50()
    model.load_state_dict(torch.load(weights)["model_state"])
    body = torch.nn.Sequential(*model.blocks[:-1]).to(device).eval()
    prepare = transforms.Compose(
        [
            transforms.Resize(round(size * 256 / 224), antialias=False),
            transforms.CenterCrop(size),
            transforms.Normalize([0.45 * 255] * 3, [0.225 * 255] * 3),
        ]
    )

    def features(frames):
        windows = [prepare(torch.from_numpy(w).permute(0, 3, 1, 2).float()) for w in frames]
        return {"values": body(torch.stack(windows).transpose(1, 2).to(device)).mean(dim=(2, 3, 4))}

    return features


def detector(weights=None, size=600):
    from torchvision.models.detection import FasterRCNN
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    state = torch.load(weights) if weights else {}
    model = FasterRCNN(
        resnet_fpn_backbone(backbone_name="resnet50", weights=None),
        num_classes=len(state.get("roi_heads.box_predictor.cls_score.bias", range(91))),
        min_size=size,
        max_size=size * 1000 // 600,
        rpn_post_nms_top_n_test=300,
    )
    if weights:
        model.load_state_dict(state)
    return model.eval()


def objects(weights, device="cpu", size=600):
    model = detector(weights, size).to(device)

    def features(frames):
        pictures = [transforms.functional.to_tensor(frame).to(device) for frame in frames[:, 0]]
        images, _ = model.transform(pictures)
        maps = model.backbone(images.tensors)
        proposals, _ = model.rpn(images, maps)
        heads = model.roi_heads
        values = heads.box_head(heads.box_roi_pool(maps, proposals, images.image_sizes))
        found = {"values": [], "boxes": [], "scores": [], "labels": []}
        height, width = images.image_sizes[0]
        for boxes, rows in zip(proposals, values.split([len(p) for p in proposals]), strict=True):
            scores, labels = heads.box_predictor.cls_score(rows).softmax(dim=1)[:, 1:].max(dim=1)
            best = ops.nms(boxes, scores, 0.5)[:36]
            fractions = boxes / boxes.new_tensor([width, height, width, height])
            for name, column in zip(found, (rows, fractions, scores, labels + 1), strict=True):
                found[name].append(column[best])
        return {name: torch.nn.utils.rnn.pad_sequence(each, True) for name, each in found.items()}

    return features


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
    arguments = parser.parse_args()
    builders = {"appearance": appearance, "motion": motion, "objects": objects}
    extractors = {
        name: builders[name](arguments.weights / f"{name}.pth", arguments.device)
        for name in arguments.features.split(",")
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    for path in sorted(arguments.clips.iterdir()):
        for name, extractor in extractors.items():
            frames = read_frames(path, WINDOW if name == "motion" else np.zeros(1))
            for array, tensor in extractor(frames).items():
                np.save(arguments.out / f"{path.stem}.{name}.{array}.npy", tensor.cpu().numpy())


if __name__ == "__main__":
    main()
