"""A run's vocabularies, which it learns from its sentences or takes from what it starts from."""

from vidmt.models.translators.configs import PretrainedConfig
from vidmt.pipeline.translation.text.masks import masked
from vidmt.pipeline.translation.text.vocabulary import (
    Vocabulary,
    learn_joint_vocabulary,
    learn_vocabulary,
    load_vocabulary,
)
from vidmt.pipeline.translation.train.plan import Plan
from vidmt.pipeline.translation.translate.system import model_config

SIDES = ("source", "target")


def write_vocabularies(plan: Plan) -> list[int]:
    """Gives the sizes of the source's and the target's."""
    spec = plan.spec
    if isinstance(config := model_config(spec), PretrainedConfig):
        from vidmt.pipeline.translation.text.base_vocabulary import copy_base_vocabularies

        both = copy_base_vocabularies(config, spec, plan.train, plan.workspace.root, plan.run.base)
        return [*map(len, both)]
    vocabularies = _vocabularies(plan)
    for side, vocabulary in zip(SIDES, vocabularies, strict=True):
        vocabulary.save(plan.run.folder / side)
    return [*map(len, vocabularies)]


def _vocabularies(plan: Plan) -> list[Vocabulary]:
    if plan.parent:
        return [load_vocabulary(plan.parent.folder / side, side == "source") for side in SIDES]
    spec, config = plan.spec, plan.spec.training
    pairs = masked(plan.train, spec.mask)
    if config.vocabulary == "joint":
        return [learn_joint_vocabulary(pairs, config)] * 2
    return [
        learn_vocabulary((each.source for each in pairs), spec.source, True, config),
        learn_vocabulary((each.target or "" for each in pairs), spec.target, False, config),
    ]
