"""What a comparison finds."""

from vidmt.pipeline.translation.evaluate.scores import Estimate
from vidmt.results import Result, optional


class Difference(Estimate):
    """A system's score less the first system's. With under 20 clips it has no p-values.

    Attributes:
        p: Two-sided, as in the verdict.
        p_sacrebleu: By the formula of `sacrebleu --paired-bs`, on the same resamples.
    """

    p: float | None
    p_sacrebleu: float | None


class SystemScores(Result):
    """One row of a comparison.

    Attributes:
        name: The run or file, as it was given.
        run: The run's whole name.
        with_video: How many of the sentences the run had a video for.
        scores: By metric: "bleu", "chrf", and where they apply "bleu_zh", "comet", "contrastive".
        differences: From the first system, by metric.
    """

    name: str
    run: str | None = optional()
    with_video: int | None = optional()
    scores: dict[str, Estimate]
    differences: dict[str, Difference]


class ScoredSystems(Result):
    """Several systems' scores on the same sentences.

    Attributes:
        split: The split's name, or the first file of references.
        subset: How the sentences differ from the split that vidmt.toml names, if they do.
        clips: The number of clips, which are what is resampled.
        systems: In the order given. The first is the baseline.
        signatures: The signature of each metric.
    """

    split: str
    subset: str | None = optional()
    sentences: int
    clips: int
    systems: list[SystemScores]
    signatures: dict[str, str]
