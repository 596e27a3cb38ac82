"""`vidmt compare`, contrastive accuracy and COMET."""

import csv
import gzip
import json

import numpy as np
import pytest
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from reference.systems import interval_coverage, pairs
from tests.support.comet import write_comet_stand_in
from tests.support.workspaces import pipeline_in, vidmt, word_workspace, write_rows
from vidmt.errors import VidmtError
from vidmt.pipeline.analysis.compare.scoring import compare_files
from vidmt.pipeline.translation.evaluate.comet import requested_comet
from vidmt.pipeline.translation.evaluate.contrastive import accuracy, independent_groups, outcome
from vidmt.pipeline.translation.evaluate.files import ReferenceFiles, score_files
from vidmt.text_files import read_lines

SETS = "[corpus.sets]\npairs = 'pairs.jsonl'\n[search]\nbeam = 1\n"


def write_lines(file, lines):
    file.write_text("".join(f"{line}\n" for line in lines))
    return file


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """The runs `seeing` and `blind`, and 10 contrastive pairs of which 6 have both videos."""
    folder = word_workspace(tmp_path_factory.mktemp("compare"))
    targets = ["一个红箱子。", "一个红垃圾桶。"]
    rows = [
        {"clip": f"test{n}", "source": "A red bin.", "target": targets[n % 2]}
        | {"contrast": targets[1 - n % 2]}
        for n in range(20)
    ]
    write_rows(folder / "pairs.jsonl", rows)
    with (folder / "vidmt.toml").open("a") as settings:
        settings.write(SETS)
    pipeline = pipeline_in(folder, "training.steps=80", "translator.streams=['motion']")
    pipeline.with_settings({"translator.streams": [], "training.steps": 30}).train("blind")
    pipeline.train("seeing")
    return pipeline


@pytest.fixture
def comet_calls(tmp_path, monkeypatch):
    calls = write_comet_stand_in(tmp_path / "comet-score")
    monkeypatch.setenv("VIDMT_COMET_SCORE", str(tmp_path / "comet-score"))
    return lambda: calls.read_text().split()


def test_scores_intervals_and_p_values_are_sacrebleus_if_each_sentence_is_a_clip(shared, tmp_path):
    wanted = read_lines(shared / "multi30k/raw/val.de.gz")[:200]
    random = np.random.default_rng(0)
    systems = {
        str(tmp_path / f"{rate}.de"): [
            " ".join(word for word in line.split() if random.random() > rate) for line in wanted
        ]
        for rate in (0.2, 0.21, 0.23, 0.4)
    }
    for name, lines in systems.items():
        write_lines(tmp_path / name, lines)
    files = ReferenceFiles([write_lines(tmp_path / "ref.de", wanted)])
    ours = compare_files([*systems], files, None, None).systems
    metrics = {"bleu": BLEU(), "chrf": CHRF()}
    _, theirs = PairedTest([*systems.items()], metrics, [wanted], "bs")()
    for metric, title in {"bleu": "BLEU", "chrf": "chrF2"}.items():
        for system, expected in zip(ours, theirs[title], strict=True):
            score = system.scores[metric]
            assert score.value == pytest.approx(expected.score)
            assert (score.high - score.low) / 2 == pytest.approx(expected.ci, abs=0.02)
            if difference := system.differences.get(metric):
                assert difference.p_sacrebleu == pytest.approx(expected.p_value, abs=0.0011)


def test_sentences_of_one_clip_are_resampled_together(tmp_path):
    wanted = [f"a b c d e {n // 5}" for n in range(150)]
    written = [line if n // 5 % 6 else "a b x y" for n, line in enumerate(wanted)]
    reference, other = write_lines(tmp_path / "ref", wanted), write_lines(tmp_path / "b", written)

    def differences(clips):
        files = ReferenceFiles([reference], clips=write_lines(tmp_path / "clips", clips))
        result = compare_files([str(reference), str(other), str(reference)], files, None, None)
        return [each.differences["bleu"] for each in result.systems[1:]]

    (alone, same), (together, _) = differences(range(150)), differences(n // 5 for n in range(150))
    assert together.high - together.low > 1.8 * (alone.high - alone.low)
    assert same.p == same.p_sacrebleu == 1
    assert differences(n // 10 for n in range(150))[0].p is None  # too few clips


def test_a_run_and_its_translations_in_any_file_score_the_same(pipeline, tmp_path):
    texts = pipeline.translations("seeing").all
    lines = "".join(f"{text}\n" for text in texts.values())
    submission = {key: " ".join(text) for key, text in reversed(texts.items())}
    contents = {
        "plain.txt": lines.encode(),
        "windows.txt": ("\ufeff" + lines.replace("\n", " \r\n") + "\r\n").encode(),
        "packed.zh.gz": gzip.compress(lines.encode()),
        "submission.JSON": json.dumps(submission).encode(),
        "list.json": json.dumps([*texts.values()]).encode(),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    result = pipeline.compare("blind", "seeing", *(tmp_path / name for name in contents))
    blind, seeing, *files = result.systems
    assert round(seeing.scores["bleu"].value, 2) == pipeline.evaluate("seeing").all.bleu
    assert all(each.scores == seeing.scores for each in files)
    assert seeing.differences["bleu"].value > 0
    assert (blind.with_video, seeing.with_video, result.sentences, result.clips) == (0, 48, 60, 20)

    first = type(pipeline)(pipeline.workspace, limit=5).compare("seeing", tmp_path / "plain.txt")
    assert (first.sentences, first.systems[1].differences["chrf"].value) == (15, 0)
    assert "only the first 5 clips" in first.table()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("short.txt", "一\n" * 59, "has 59 lines, but the split test has 60 sentences"),
        ("titled.txt", "Output\n" + "一\n" * 60, "has 61 lines.*no header"),
        ("spaced.txt", "一\n\n" * 60, r"has 120 lines \(60 empty"),
        ("table.tsv", "id\t一\n" * 60, r"not read from \.tsv"),
        ("other.json", '{"test0&0": "一"}', "lacks 59 of the 60 sentences.*test0&1"),
        ("nulls.json", json.dumps([None] * 60), "sentence test0&0 is not text"),
        ("absent.txt", None, "there is no file .*absent.txt, and as a run"),
        ("blind", "一\n" * 60, "both a file and a run"),
    ],
)
def test_a_wrong_file_is_refused(pipeline, tmp_path, monkeypatch, name, content, cause):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(VidmtError, match=cause):
        pipeline.compare("seeing", name)


def test_names_stay_text_in_every_format(pipeline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=a|b_<i>&\n%", "[1]", "1e3"]
    for name in names:
        write_lines(tmp_path / name, [each.target for each in pipeline.corpus.sentences["test"]])
    command = ("compare", *names, "blind", "-C", pipeline.workspace.root, "--format", "latex")
    latex, result = vidmt(*command).stdout, pipeline.compare(*names, "blind")
    assert latex == result.table("latex")
    assert r" =a\textbar{}b\_\textless{}i\textgreater{}\& \% " in latex
    assert "\n {}[1] " in latex
    assert all(line.startswith("% ") for line in latex.rpartition("}\n\n")[2].splitlines())
    assert r"| =a\|b\_\<i\>\& % " in result.table("markdown")
    assert "\n1e3 " in result.table()
    assert "< 0.001" in result.table()
    rows = [*csv.DictReader(result.table("csv").splitlines(keepends=True))]
    assert [row["system"] for row in rows[::3]] == [f"'{names[0]}", *names[1:], "blind"]
    assert float(rows[-3]["difference"]) == round(result.systems[3].differences["bleu"].value, 2)


def test_contrasts_are_settled_by_the_right_video_alone(pipeline):
    seeing, blind = (pipeline.evaluate(run, "pairs") for run in ("seeing", "blind"))
    right = seeing.right_video.contrastive
    assert (right.value, right.sentences) == (100, 16)
    assert right.low < 80
    assert seeing.withheld_video.contrastive.value == blind.all.contrastive.value == 50
    assert seeing.wrong_video.contrastive.value < 80
    assert pipeline.evaluate("seeing").all.contrastive is None
    compared = pipeline.compare("blind", "seeing", split="pairs").systems[1]
    assert compared.differences["contrastive"].value == seeing.all.contrastive.value - 50
    video = pipeline.report("seeing", "pairs").video
    assert video.contrastive["right_video"] == right
    assert round(video.chrf["wrong_video"].value, 2) == seeing.wrong_video.chrf

    file = pipeline.workspace.root / "pairs.jsonl"
    before = file.read_text()
    rows = map(json.loads, before.splitlines())
    write_rows(file, [row | {"contrast": row["target"] + " "} for row in rows])
    tied = pipeline_in(file.parent).evaluate("seeing", "pairs").all.contrastive
    file.write_text(before)
    assert (tied.value, tied.ties) == (50, 20)


def test_a_text_only_run_gets_exactly_half_of_commute(shared, tmp_path):
    multi30k, commute = shared / "multi30k/raw", shared / "commute"
    sides = (read_lines(multi30k / f"val.{language}.gz")[:200] for language in ("en", "de"))
    rows = [
        {"clip": f"c{n}", "source": source, "target": target}
        for n, (source, target) in enumerate(zip(*sides, strict=True))
    ]
    write_rows(tmp_path / "train.jsonl", rows)
    (tmp_path / "vidmt.toml").write_text(
        f"""[corpus]
        target = "de"
        train = "train.jsonl"
        [corpus.sets.commute]
        clips = "{commute}/img.order"
        source = "{commute}/src.en"
        target = "{commute}/correct.de"
        contrast = "{commute}/incorrect.de"
        """
    )
    small = ("translator.streams=[]", "translator.size=small", "training.steps=3", "search.beam=1")
    pipeline = pipeline_in(tmp_path, *small)
    pipeline.train()
    found = pipeline.evaluate(split="commute").all.contrastive
    assert (found.value, found.sentences) == (50, 300)
    assert 48 < found.low < 50 < found.high < 52  # as 300 independent lines, it would be 44 to 56
    assert len({*independent_groups(pipeline.corpus.sentences["commute"])}) == 150


def test_a_pair_is_found_wherever_its_lines_are_and_a_clip_is_never_split():
    sentences = pairs(3)
    assert len({*independent_groups(sentences[::2] + sentences[1::2])}) == 3
    sentences[2] = sentences[2]._replace(clip=sentences[0].clip)
    assert len({*independent_groups(sentences)}) == 2
    found = accuracy(sentences, [{"0a": outcome(-1, -2), "0b": outcome(-2, -2 + 1e-7)}])
    assert (found.value, found.sentences, found.ties) == (75, 2, 1)


@pytest.mark.parametrize(("both_right", "both_wrong"), [(0.3, 0.05), (0.95, 0), (0.5, 0.5)])
def test_the_interval_of_accuracy_holds_the_truth(both_right, both_wrong):
    assert interval_coverage(300, 50, both_right, both_wrong) > 0.92


def test_comet_starts_once_and_an_evaluation_keeps_its_scores(pipeline, comet_calls):
    plain = pipeline.evaluate("seeing")
    scored = pipeline.evaluate("seeing", metrics=["comet"])
    texts, sentences = pipeline.translations("seeing"), pipeline.corpus.sentences["test"]
    for group, own in vars(texts).items():
        each = [90 if own[s.id] == s.target else 30 for s in sentences if s.id in own]
        assert getattr(scored, group).comet == round(np.mean(each), 2)
    assert scored.right_video.comet > scored.wrong_video.comet
    assert pipeline.evaluate("seeing", metrics=["comet"]) == scored
    assert pipeline.evaluate("seeing") == plain
    assert "comet" not in plain.all.model_dump()
    compared = pipeline.compare("blind", "seeing", comet_model="my/model")
    assert round(compared.systems[1].scores["comet"].value, 2) == scored.all.comet
    assert comet_calls() == ["Unbabel/wmt22-comet-da", "my/model"]


def test_comet_averages_over_references_and_fails_clearly(tmp_path, comet_calls, monkeypatch):
    lines = {"hyp": ["a\u2028b", "c"], "one": ["a b", "c"], "two": ["x", ""], "src": ["s", "t"]}
    written, one, two, source = (write_lines(tmp_path / n, own) for n, own in lines.items())
    files = ReferenceFiles([one, two], source)
    assert score_files(written, files, comet=requested_comet(["COMET"], None)).comet == 75
    with pytest.raises(VidmtError, match="--source"):
        score_files(written, ReferenceFiles([one]), comet=requested_comet(["comet"], None))
    with pytest.raises(VidmtError, match=r"failed with the model no/such: .*not supported"):
        score_files(written, files, comet=requested_comet([], "no/such"))
    with pytest.raises(VidmtError, match="did you mean 'comet'"):
        requested_comet(["commet"], None)
    monkeypatch.delenv("VIDMT_COMET_SCORE")
    monkeypatch.setenv("PATH", str(tmp_path / "nowhere"))
    with pytest.raises(VidmtError, match="install unbabel-comet"):
        requested_comet(["comet"], None)
