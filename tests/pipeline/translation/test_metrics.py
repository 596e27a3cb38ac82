"""vidmt counts n-grams itself, so its scores are checked against sacreBLEU's."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF

from tests.support.workspaces import vidmt, vidmt_json
from vidmt.errors import VidmtError
from vidmt.pipeline.translation.evaluate.files import ReferenceFiles, score_files
from vidmt.pipeline.translation.evaluate.metrics import Bleu, Chrf, reference_streams
from vidmt.pipeline.translation.evaluate.tokenizers import word_splitter
from vidmt.records import Sentence

PIECES = [*"ab1.,-'\n\t\xa0一丁龥龦，。😀é²", " ", " ", "a b ", "&amp;", "<skipped>", "-\n"]
texts = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)
references = st.lists(texts.filter(bool), min_size=1, max_size=3)


@pytest.mark.parametrize("name", ["13a", "zh"])
@given(st.lists(texts, min_size=20, max_size=20))
def test_a_text_in_parts_has_the_tokens_of_the_whole(name, lines):
    tokenizer = BLEU(tokenize=name).tokenizer
    split = word_splitter(name, tokenizer)
    assert [*map(split, lines)] == [tokenizer(line.rstrip()).split() for line in lines]


@pytest.mark.parametrize("name", ["13a", "char", "none", "chrf"])
@given(st.lists(st.tuples(texts, texts, references), min_size=1, max_size=6))
def test_scores_and_signatures_are_sacrebleus(name, rows):
    ours, theirs = (Chrf(), CHRF()) if name == "chrf" else (Bleu(name), BLEU(tokenize=name))
    *systems, wanted = zip(*rows, strict=True)
    sentences = [Sentence("", "", "", first, tuple(others)) for first, *others in wanted]
    expected = [theirs.corpus_score(each, reference_streams(wanted)).score for each in systems]
    assert ours.score(ours.statistics(sentences, systems).sum(axis=0)) == pytest.approx(expected)
    assert ours.signature(sentences) == str(theirs.get_signature())


def test_the_command_takes_several_references_and_a_tokeniser(tmp_path):
    lines = {
        "hyp": ["A man, and his old dog.", "Two cats sit on a mat."],
        "ref1": ["A man with a dog.", "Two cats sit on the mat."],
        "ref2": ["A man, and his dog.", ""],
    }
    for name, own in lines.items():
        (tmp_path / name).write_text("\n".join(own) + "\n")
    scores = vidmt_json("score", *(tmp_path / name for name in lines), "--tokenize", "none")
    expected = BLEU(tokenize="none").corpus_score(
        lines["hyp"], [lines["ref1"], [lines["ref2"][0], None]]
    )
    assert scores["bleu"] == round(expected.score, 2) > 0
    assert scores["signatures"]["bleu"].startswith("nrefs:var|case:mixed|eff:no|tok:none")
    with pytest.raises(VidmtError, match="did you mean '13a'"):
        score_files(tmp_path / "hyp", ReferenceFiles([tmp_path / "ref1"]), "13")


def test_accents_in_another_form_are_scored_as_by_sacrebleu_and_named(tmp_path):
    lines = {"hyp": "Zwei Ma\u0308nner stehen am Herd.", "ref": "Zwei M\xe4nner stehen am Herd."}
    for name, line in lines.items():
        (tmp_path / name).write_text(line)
    done = vidmt("score", tmp_path / "hyp", tmp_path / "ref")
    assert f"{BLEU().corpus_score([lines['hyp']], [[lines['ref']]]).score:.2f}" in done.stdout
    assert "form NFC" in done.stderr
