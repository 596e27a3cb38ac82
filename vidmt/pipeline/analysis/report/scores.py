"""The table of a run's scores, under each condition and beside its twin's."""

from vidmt.pipeline.analysis.bootstrap import Bootstrap
from vidmt.pipeline.analysis.comparison import Comparison
from vidmt.pipeline.analysis.tables import Table, Value, filled_columns, interval_text
from vidmt.pipeline.translation.evaluate.result import EvaluatedRun
from vidmt.pipeline.translation.evaluate.scores import Accuracy, Estimate
from vidmt.records import Sentence

CONDITIONS = {
    "right_video": "Right video",
    "withheld_video": "Video withheld",
    "wrong_video": "Wrong video",
    "text_only": "Text-only twin",
}


def score_table(model: EvaluatedRun, video: Comparison | None) -> Table | None:
    """None for a split without references."""
    evaluation = model.evaluation
    scored = [each for each in model.sentences if each.target]
    bare = [each for each in scored if each.id not in model.translations.withheld_video]
    groups = {"The subset" if evaluation.subset else "All sentences": (scored, evaluation.all)}
    if video:
        groups["Video missing"] = bare, evaluation.missing_video
    rows = [
        _row(name, scores.sentences, _bleu(model, sentences), scores.chrf, scores.contrastive)
        for name, (sentences, scores) in groups.items()
        if scores
    ]
    if video and video.bleu and video.chrf:
        accuracies = video.contrastive or {}
        rows += [
            _row(CONDITIONS[key], video.sentences, bleu, video.chrf[key].value, accuracies.get(key))
            for key, bleu in video.bleu.items()
        ]
    return filled_columns(rows) if rows else None


def _bleu(model: EvaluatedRun, sentences: list[Sentence]) -> Estimate:
    return Estimate.of(Bootstrap(sentences, model.run.spec.target).bleu(model.translations.all))


def _row(
    name: str, sentences: int, bleu: Estimate, chrf: float, contrastive: Accuracy | None
) -> dict[str, Value]:
    return {
        "Condition": name,
        "Sentences": sentences,
        "BLEU": round(bleu.value, 2),
        "95% interval": interval_text(bleu),
        "chrF": round(chrf, 2),
        "Contrastive %": round(contrastive.value, 2) if contrastive else None,
        "Its interval": interval_text(contrastive) if contrastive else None,
    }
