"""Learning curves for TensorBoard."""

from vidmt.storage.run import Run
from vidmt.storage.run_records import DevPoint


def write_point(run: Run, point: DevPoint) -> None:
    from torch.utils.tensorboard import SummaryWriter  # slow to import

    with SummaryWriter(str(run.folder / "tensorboard")) as writer:
        writer.add_scalar("train/loss", point.loss, point.step)
        writer.add_scalar("dev/bleu", point.bleu, point.step)
