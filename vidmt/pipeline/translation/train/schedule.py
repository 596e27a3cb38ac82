"""The learning rate, and when to stop.

These are functions of the trainer's state and not torch's schedulers, because a time budget
becomes a number of steps only while training is under way.
"""

from vidmt.hyperparameters import TrainingConfig
from vidmt.storage.run_records import DevPoint, TrainerState

HOLD_SHARE = 0.3  # of a linear schedule; it covers the steps that measure a time budget
PLATEAU_EVALUATIONS = 3
BPE_DROPOUT_SHARE = 0.85  # of the steps; the last ones read text as search will


def learning_rate(state: TrainerState, config: TrainingConfig) -> float:
    step, warmup = state.step + 1, max(1, config.warmup)
    factor = min(1.0, step / warmup)
    if config.schedule == "inverse_sqrt":
        factor = min(factor, (warmup / step) ** 0.5)
    elif config.schedule == "plateau":
        factor *= state.plateau_factor
    elif config.schedule == "linear" and state.steps:
        factor *= min(1.0, (1 - state.step / state.steps) / (1 - HOLD_SHARE))
    return config.learning_rate * factor


def averaging_rate(state: TrainerState, config: TrainingConfig) -> float:
    return 1 / (1 + config.averaging * state.step)


def bpe_dropout(step: int, state: TrainerState, config: TrainingConfig) -> float:
    """Only a linear schedule is sure to reach its last steps, as its twin will."""
    ending = config.schedule == "linear" and state.steps and step >= BPE_DROPOUT_SHARE * state.steps
    return 0.0 if ending else config.bpe_dropout


def record_evaluation(state: TrainerState, loss: float, bleu: float) -> bool:
    """Notes a score on dev, and says whether these weights are the ones to keep."""
    state.history.append(DevPoint(state.step, round(loss, 4), round(bleu, 2)))
    state.flat_evaluations = 0 if bleu > state.best_bleu else state.flat_evaluations + 1
    if state.flat_evaluations and state.flat_evaluations % PLATEAU_EVALUATIONS == 0:
        state.plateau_factor /= 2
    if bleu < state.best_bleu:
        return False
    state.best_bleu, state.best_step = bleu, state.step
    return True


def is_over(state: TrainerState, config: TrainingConfig) -> bool:
    stalled = config.patience is not None and state.flat_evaluations >= config.patience
    return stalled or (state.steps is not None and state.step >= state.steps)
