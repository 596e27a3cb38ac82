"""A run's vocabularies, which it learns from its sentences or takes from what it starts from."""

from vidmt.models.translators.pretrained.config import PretrainedConfig
from vidmt.pipeline.translation.text.masks import masked
from vidmt.pipeline.translation.text.vocabulary import learn_vocabulary, load_vocabulary
from vidmt.pipeline.translation.train.plan import Plan
from vidmt.pipeline.translation.translate.system import model_config


def write_vocabularies(plan: Plan) -> list[int]:
    """Gives the sizes of the source's and the target's."""
    spec, sizes = plan.spec, []
    if isinstance(config := model_config(spec), PretrainedConfig):
        from vidmt.pipeline.translation.text.base_vocabulary import copy_base_vocabularies

        both = copy_base_vocabularies(config, spec, plan.train, plan.workspace.root, plan.run.base)
        return [*map(len, both)]
    sentences = [] if plan.parent else masked(plan.train, spec.mask)
    for side in ("source", "target"):
        if plan.parent:
            vocabulary = load_vocabulary(plan.parent.folder / side, side == "source")
        else:
            texts = (getattr(each, side) for each in sentences)
            vocabulary = learn_vocabulary(
                texts, getattr(spec, side), side == "source", spec.training
            )
        vocabulary.save(plan.run.folder / side)
        sizes.append(len(vocabulary))
    return sizes
