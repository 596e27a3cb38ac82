from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.workspaces import vidmt, vidmt_json
from vidmt.errors import VidmtError
from vidmt.hyperparameters import TrainingConfig
from vidmt.models.translators.inputs import UNKNOWN
from vidmt.pipeline.translation.evaluate.files import ReferenceFiles, score_files
from vidmt.pipeline.translation.text.bpe_dropout import MAX_GROWTH, BpeDropout
from vidmt.pipeline.translation.text.vocabulary import (
    MASK_TOKENS,
    learn_vocabulary,
    load_vocabulary,
)


def config(merges, min_count=1):
    unit = {"vocabulary": "words"} if merges is None else {"merges": merges}
    return TrainingConfig(min_count=min_count, **unit)


@given(
    words=st.lists(st.text("aBß,.'-，中", min_size=1, max_size=5), min_size=1, max_size=8),
    language=st.sampled_from(["de", "zh"]),
    merges=st.sampled_from([None, 10]),
)
def test_a_target_survives_encoding_and_saving(tmp_path_factory, words, language, merges):
    text, stem = " ".join(words), tmp_path_factory.mktemp("run") / "target"
    learn_vocabulary([text], language, False, config(merges)).save(stem)
    vocabulary = load_vocabulary(stem, is_source=False)
    assert vocabulary.decode(vocabulary.encode(text)[:-1]) == text


@given(
    words=st.lists(st.sampled_from(["ab", "abab", "bc", "abc,", "[n]"]), min_size=1, max_size=9),
    seed=st.integers(),
)
def test_bpe_dropout_changes_the_pieces_and_not_the_text(words, seed):
    vocabulary = learn_vocabulary(["ab abab bc abc, [n]"], "en", True, config(20))
    tokens, longest = vocabulary.encode(" ".join(words)), vocabulary.encode("abab " * 60)

    def drop(rate):
        found, stretched = BpeDropout(vocabulary)([tokens, longest], rate, Random(seed))
        assert len(stretched) <= MAX_GROWTH * len(longest)
        return found

    assert drop(0.0) == tokens
    assert drop(0.5) == drop(0.5)
    assert vocabulary.decode(drop(0.5)) == vocabulary.decode(tokens)
    pieces = [vocabulary.tokens[n] for n in drop(1.0)]
    assert [each for each in pieces if len(each) > 1] == [" [n]"] * words.count("[n]") + ["</s>"]


def test_gu_et_al_keep_lower_cased_words_seen_more_than_five_times():
    vocabulary = learn_vocabulary(["A man."] * 5 + ["a"], "en", True, config(None, 6))
    assert [each == UNKNOWN for each in vocabulary.encode("A man")[:-1]] == [False, True]


@pytest.mark.parametrize("merges", [None, 3])
def test_a_mask_is_one_token(merges):
    vocabulary = learn_vocabulary(["a [n] is [v] in [c] [p]"], "en", True, config(merges))
    for mask in MASK_TOKENS:
        assert [vocabulary.tokens[n].strip() for n in vocabulary.encode(f"{mask} {mask}")[:-1]] == [
            mask
        ] * 2


def test_identical_chinese_scores_100_with_no_language_given(tmp_path):
    (tmp_path / "ref").write_text("一个男人在弹吉他。\n两个人在跳舞。\n")
    (tmp_path / "hyp").write_bytes("\ufeff一个男人在弹吉他。\r\n两个人在跳舞。\r\n\r\n".encode())
    scores = vidmt_json("score", tmp_path / "hyp", tmp_path / "ref")
    assert [scores[name] for name in ("bleu", "bleu_zh", "chrf", "sentences")] == [100, 100, 100, 2]
    assert "tok:char" in vidmt("score", tmp_path / "hyp", tmp_path / "ref").stdout


def test_files_of_unequal_length_are_not_scored(tmp_path):
    (tmp_path / "ref").write_text("a\nb\n")
    (tmp_path / "hyp").write_text("a\n")
    with pytest.raises(VidmtError, match="hyp has 1 lines"):
        score_files(tmp_path / "hyp", ReferenceFiles([tmp_path / "ref"]))
