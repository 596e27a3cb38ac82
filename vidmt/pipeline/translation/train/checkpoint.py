"""Saving and restoring a training that is under way."""

import json

from safetensors import SafetensorError, safe_open

from vidmt.errors import DamagedData
from vidmt.pipeline.translation.run_tensors import serialize
from vidmt.pipeline.translation.train.trainer import Trainer
from vidmt.storage.files import write_bytes
from vidmt.storage.run import Run
from vidmt.storage.run_records import TrainerState


def save_checkpoint(run: Run, trainer: Trainer, state: TrainerState, losses: list[float]) -> None:
    notes = {"state": state.model_dump_json(), "losses": json.dumps(losses)}
    write_bytes(run.checkpoint, serialize(trainer.state_dict(), notes))


def load_checkpoint(run: Run, trainer: Trainer) -> tuple[TrainerState, list[float]]:
    """Restores the trainer, and gives its state and the losses since the last evaluation."""
    try:
        with safe_open(run.checkpoint, "pt") as saved:
            trainer.load_state_dict({name: saved.get_tensor(name) for name in saved.keys()})  # noqa: SIM118
            notes = saved.metadata()
    except SafetensorError as error:
        raise DamagedData(
            f"{run.checkpoint} is damaged ({error}); remove it to train from the start"
        ) from None
    return TrainerState.model_validate_json(notes["state"]), json.loads(notes["losses"])
