"""What an evaluation gives."""

from dataclasses import dataclass

from vidmt.config import SearchSettings
from vidmt.pipeline.translation.evaluate.scores import Scores
from vidmt.records import Sentence
from vidmt.results import Result, optional
from vidmt.storage.run import Run

GROUPS = ("all", "missing_video", "right_video", "withheld_video", "wrong_video")

# Each sentence's contrastive outcome, by field of `Translations` and then by id.
Contrasts = dict[str, dict[str, float]]


class Evaluation(Result):
    """A run's scores on one split. A group with no sentences or no references is None.

    Attributes:
        run: The run's name.
        split: "train", "dev", "test", or the name of a further set.
        subset: How the sentences differ from the split that vidmt.toml names, if they do.
        all: Every sentence, with its video if it has one.
        missing_video: The sentences whose clip has none of the run's streams.
        right_video: The other sentences, with their own video.
        withheld_video: The same sentences with no video.
        wrong_video: The same sentences with another clip's video.
        signatures: The signature of each metric.
        coverage: The number of clips, and of those that have each stream.
        search: The search settings.
        translations: The JSON file that holds the translations, from the workspace.
    """

    run: str
    split: str
    subset: str | None = optional()
    all: Scores | None
    missing_video: Scores | None
    right_video: Scores | None
    withheld_video: Scores | None
    wrong_video: Scores | None
    signatures: dict[str, str]
    coverage: dict[str, int]
    search: SearchSettings
    translations: str

    def groups(self) -> dict[str, Scores]:
        """The groups that have scores, by name."""
        return {name: scores for name in GROUPS if (scores := getattr(self, name))}


@dataclass(frozen=True)
class Translations:
    """A split's translations by sentence id. The last two have only sentences with video."""

    all: dict[str, str]
    withheld_video: dict[str, str]
    wrong_video: dict[str, str]


@dataclass(frozen=True)
class EvaluatedRun:
    run: Run
    sentences: list[Sentence]
    translations: Translations
    evaluation: Evaluation
    digest: str  # of all that the translations depend on
    contrasts: Contrasts
