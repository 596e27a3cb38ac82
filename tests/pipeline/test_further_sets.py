"""Further test sets, several references and `context_seconds`, from the settings to the scores."""

import json

import numpy as np
import pytest
from sacrebleu.metrics import BLEU, CHRF

from tests.support.forks import command_json
from tests.support.workspaces import pipeline_in, word_workspace, write_rows
from vidmt.errors import VidmtError
from vidmt.pipeline.analysis.bootstrap import Bootstrap
from vidmt.pipeline.data.corpus.overlap import check_overlap
from vidmt.pipeline.translation.train.plan import make_plan
from vidmt.records import Sentence


def pipeline_of(folder, *overrides, **splits):
    """Each split is in a folder of its own, as ids or rows."""
    for split, rows in splits.items():
        (folder / split).mkdir(exist_ok=True)
        rows = [{"clip": row} if isinstance(row, str) else row for row in rows]
        write_rows(folder / split / "c.jsonl", [{"source": "x", "target": "一"} | r for r in rows])
    keys = {s: s if s in ("train", "dev", "test") else f"sets.{s}" for s in splits}
    return pipeline_in(folder, *(f"corpus.{keys[s]}={s}/c.jsonl" for s in splits), *overrides)


def test_a_set_is_scored_against_all_its_references_and_renames_no_run(tmp_path):
    before = make_plan(pipeline_in(word_workspace(tmp_path), "training.steps=30").inputs).spec.name
    rows = [json.loads(line) for line in (tmp_path / "test.jsonl").open()][:30]
    references = [["那是别的东西。"] * 30, [row["target"] for row in rows]]
    for row, *targets in zip(rows, *references, strict=True):
        row |= {"target": targets, "contrast": "不对。"}
    write_rows(tmp_path / "hard.jsonl", rows)
    with (tmp_path / "vidmt.toml").open("a") as settings:
        settings.write("[corpus.sets]\nhard = 'hard.jsonl'\n")
    pipeline = pipeline_in(tmp_path, "training.steps=30")
    assert pipeline.train().run == before
    written = [*pipeline.translations(split="hard").all.values()]
    result = command_json("evaluate", "-C", tmp_path, "--split", "hard")
    bleu = BLEU(tokenize="char")
    assert result["all"]["bleu"] == round(bleu.corpus_score(written, references).score, 2)
    assert result["all"]["bleu"] > bleu.corpus_score(written, references[:1]).score + 1
    assert result["all"]["chrf"] == round(CHRF().corpus_score(written, references).score, 2)
    assert result["signatures"]["bleu"].startswith("nrefs:2|")
    assert result["translations"].endswith("evaluation-hard.json")
    other = pipeline.with_settings({"corpus.sets.hard": "dev.jsonl"}).evaluate(split="hard")
    assert other.subset == "corpus.sets.hard = dev.jsonl"
    with pytest.raises(VidmtError, match="no 'herd' split, only train, dev, test, hard"):
        pipeline.evaluate(split="herd")


def test_the_bootstrap_agrees_with_sacrebleu_where_references_vary_in_number():
    random = np.random.default_rng(0)

    def text():
        return " ".join(random.choice([*"abc"], random.integers(2, 12)))

    sentences = [
        Sentence(str(n), str(n // 2), "", text(), tuple(text() for _ in range(n % 3)))
        for n in range(60)
    ]
    written = {each.id: text() for each in sentences}
    streams = [[(*each.references, None, None)[n] for each in sentences] for n in range(3)]
    expected = BLEU().corpus_score([*written.values()], streams).score
    assert Bootstrap(sentences, "de").bleu(written)[0] == pytest.approx(expected)


def test_every_reference_of_train_is_trained_on_and_names_the_run(tmp_path):
    def plan(targets):
        train = [{"clip": "a", "target": targets}]
        return make_plan(
            pipeline_of(tmp_path, "translator.streams=[]", train=train, dev="b").inputs
        )

    assert [each.target for each in plan(["一", "壹"]).train] == ["一", "壹"]
    assert len({plan(each).spec.name for each in (["一"], ["一", "壹"], ["一", "幺"])}) == 3


def test_test_sets_may_share_a_picture_but_not_with_train(tmp_path):
    shared = [{"clip": f"p{n}", "path": "1.jpg"} for n in range(2)]
    pipeline = pipeline_of(tmp_path, train=["t.jpg"], dev="d", test=["a.jpg", *shared], x=["a.jpg"])
    check_overlap(pipeline.corpus, pipeline.config.corpus)
    assert pipeline.corpus.splits["x"].clips == ["a.jpg"]
    for train, named in [("a.jpg", "a.jpg"), ("a", r"a.jpg \(as a\)")]:
        pipeline = pipeline_of(tmp_path, train=[train], dev="d", x=["a.jpg"])
        with pytest.raises(VidmtError, match=f"clips of x are also in train.*: {named}"):
            check_overlap(pipeline.corpus, pipeline.config.corpus)


def test_two_sets_may_hold_copies_of_a_picture_but_not_two_pictures_of_one_name(tmp_path):
    def location():
        return pipeline_of(tmp_path, test=["1.jpg"], x=["1.jpg"]).corpus.clips["1.jpg"].location

    assert location() is None
    (tmp_path / "x/1.jpg").write_text("one")
    assert location() == "x/1.jpg"
    (tmp_path / "test/1.jpg").write_text("one")
    assert location() == "test/1.jpg"
    (tmp_path / "test/1.jpg").write_text("two")
    with pytest.raises(VidmtError, match=r"line 1: .* test/1\.jpg and x/1\.jpg differ"):
        location()


def test_short_clips_are_widened_after_the_overlap_is_checked(tmp_path):
    times = {"a": (20, 22), "b": (1, 3), "c": (40, 55), "d": (None, None), "e": (22, 23.5)}
    rows = [{"clip": c, "start": s, "end": e, "path": s and "f.mkv"} for c, (s, e) in times.items()]
    corpus = pipeline_of(tmp_path, "corpus.context_seconds=10", train=rows[:4], dev=rows[4:]).corpus
    widened = {"a": (16, 26), "b": (0, 7), "e": (17.75, 27.75)}
    assert {clip.id: (clip.start, clip.end) for clip in corpus.clips.values()} == times | widened
    assert corpus.overlap == {"dev": []}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("sets.Test=a.csv", "that name is taken"),
        ("sets={'../x' = 'a.csv'}", "should match pattern"),
        ("sets.x={clips='a', sorce='b'}", "did you mean 'corpus.sets.x.source'"),
        ("sets.x={clips='a'}", "corpus.sets.x.source = .*Field required"),
        ("sets.x={clips='a', source='b', contrast='c'}", "corpus.sets.x has a contrast"),
        ("test={clips='a', source='b', target=[]}", r"corpus.test.target = \[\]"),
        ("columns.source=['a', 'b']", "only 'target' may name several"),
        ("context_seconds=0", "greater than 0"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, setting, cause):
    with pytest.raises(VidmtError, match=cause):
        _ = pipeline_in(tmp_path, f"corpus.{setting}").corpus
