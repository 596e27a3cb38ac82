"""Learning curves for TensorBoard."""

from typing import Any

from vidmt.storage.runs import Run


def write_point(run: Run, point: dict[str, Any]) -> None:
    from torch.utils.tensorboard import SummaryWriter  # slow to import

    with SummaryWriter(str(run.folder / "tensorboard")) as writer:
        writer.add_scalar("train/loss", point["loss"], point["step"])
        writer.add_scalar("dev/bleu", point["bleu"], point["step"])
