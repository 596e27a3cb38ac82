"""A run's scores on each group of a split's sentences."""

from collections.abc import Mapping, Sequence

from vidmt.pipeline.translation.evaluate.contrastive import accuracy
from vidmt.pipeline.translation.evaluate.metrics import Metric
from vidmt.pipeline.translation.evaluate.result import GROUPS, Contrasts, Translations
from vidmt.pipeline.translation.evaluate.scores import Scores, rounded_scores
from vidmt.records import Sentence


def score_groups(
    sentences: Sequence[Sentence],
    translations: Translations,
    contrasts: Contrasts,
    metrics: Mapping[str, Metric],
) -> dict[str, Scores | None]:
    """None for a group with no sentences or no references."""
    scores: dict[str, Scores | None] = dict.fromkeys(GROUPS)
    by_id = {each.id: each for each in sentences if each.target}
    if not by_id:
        return scores
    # Each metric sees all the translations at once, since COMET is slow to start.
    texts = {(name, key): t for name, own in vars(translations).items() for key, t in own.items()}
    scored, rows = [by_id[key] for _, key in texts], {key: n for n, key in enumerate(texts)}
    statistics = {n: m.statistics(scored, [[*texts.values()]])[:, 0] for n, m in metrics.items()}

    with_video = translations.withheld_video
    groups = {name: (name, [*own]) for name, own in vars(translations).items()} | {
        "missing_video": ("all", [key for key in by_id if key not in with_video]),
        "right_video": ("all", [*with_video]),
    }
    for group, (condition, keys) in groups.items():
        if chosen := [rows[condition, key] for key in keys]:
            scores[group] = Scores(
                **rounded_scores(metrics, {n: each[chosen] for n, each in statistics.items()}),
                contrastive=accuracy([by_id[key] for key in keys], [contrasts.get(condition, {})]),
                sentences=len(keys),
            )
    return scores
