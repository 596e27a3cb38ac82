"""The three default extractors as their libraries run them: eager, in float32, unfused."""

import warnings

import torch
from torchvision import ops, transforms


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
            best = ops.nms(boxes.float(), scores.float(), 0.5)[:36]
            fractions = boxes / boxes.new_tensor([width, height, width, height])
            for name, column in zip(found, (rows, fractions, scores, labels + 1), strict=True):
                found[name].append(column[best])
        return {name: torch.nn.utils.rnn.pad_sequence(each, True) for name, each in found.items()}

    return features
