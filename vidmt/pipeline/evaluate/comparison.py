"""Did the video help? A model against its text-only twin, and against itself with wrong videos."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vidmt.pipeline.evaluate.bootstrap import Bootstrap, Estimate, p_value
from vidmt.records import Sentence
from vidmt.storage.runs import Run

SIGNIFICANT = 0.05
LEAST_CLIPS = 20  # with fewer, a bootstrap is too sure of itself


def compare(
    sentences: Sequence[Sentence], split: str, runs: Sequence[Run], twins: Sequence[Run]
) -> dict[str, Any]:
    """On the sentences that have a video, averaged over the runs, which differ only in seed."""
    guided = [run.translations(split) for run in runs]
    sentences = [each for each in sentences if each.target and each.id in guided[0]["wrong_video"]]
    result: dict[str, Any] = {
        "sentences": len(sentences),
        "clips": len({s.clip for s in sentences}),
    }
    if sentences:
        bootstrap = Bootstrap(sentences, runs[0].config.corpus.target)
        systems = {
            "right_video": [each["all"] for each in guided],
            "withheld_video": [each["withheld_video"] for each in guided],
            "wrong_video": [each["wrong_video"] for each in guided],
            "text_only": [twin.translations(split)["all"] for twin in twins],
        }
        scores = {
            name: np.array([*map(bootstrap.bleu, seeds)])
            for name, seeds in systems.items()
            if seeds
        }
        result["bleu"] = {
            name: Estimate.of(each.mean(axis=0))._asdict() for name, each in scores.items()
        }
        for name in scores.keys() & {"text_only", "wrong_video"}:
            gains = scores["right_video"] - scores[name]
            result[f"over_{name}"] = Estimate.of(gains.mean(axis=0))._asdict() | {
                "p": p_value(gains.mean(axis=0)),
                "by_seed": gains[:, 0].tolist(),
            }
    return result | {"verdict": verdict(result)}


def verdict(comparison: dict[str, Any]) -> str:
    clips = comparison["clips"]
    if clips < LEAST_CLIPS:
        return f"No verdict: {clips} clips have features and references; it takes {LEAST_CLIPS}."
    gain, swap = comparison.get("over_text_only"), comparison["over_wrong_video"]
    wrong = f"{swap['value']:+.2f} against wrong videos (p = {swap['p']:.3f})"
    if gain is None:
        return f"No verdict until `vidmt run` trains the text-only twin: BLEU is {wrong}."
    if gain["p"] >= SIGNIFICANT:
        finding = "There is no evidence that the video helped"
    elif gain["value"] < 0:
        finding = "The video hurt"
    elif swap["p"] >= SIGNIFICANT or swap["value"] < 0:
        finding = "The model gained, but not clearly from its videos"
    else:
        finding = "The video helped"
    return (
        f"{finding}: on {clips:,} clips, BLEU is {gain['value']:+.2f} against the text-only twin "
        f"(95% interval {gain['low']:+.2f} to {gain['high']:+.2f}, p = {gain['p']:.3f}) "
        f"and {wrong}."
    )
