"""Prompting a vision-language model, against transformers' own way, for each family."""

import numpy as np
import pytest

from reference import vlm as plain
from tests.support.vlms import FAMILIES, tiny_vlm
from vidmt.models.translators.vlm.config import fill
from vidmt.models.translators.vlm.model import VisionLanguageModel

RANDOM = np.random.default_rng(0)
# Two frames, none, and one of another shape.
CLIPS = [
    [*RANDOM.integers(256, size=(2, 48, 64, 3), dtype=np.uint8)],
    [],
    [*RANDOM.integers(256, size=(1, 64, 32, 3), dtype=np.uint8)],
]
CASES = [(0, "A dog."), (1, "Two men lift a bin."), (2, "Hi"), (0, "一只狗在跑。")]


@pytest.fixture(scope="module", params=FAMILIES)
def model(request):
    return VisionLanguageModel(*tiny_vlm(request.param))


@pytest.fixture(scope="module")
def clips(model):
    return [model.encode(frames, 64) if frames else model.no_clip for frames in CLIPS]


def test_a_mixed_batch_writes_what_transformers_writes_for_each_prompt_alone(model, clips):
    prompts = [model.ask(clips[n], text, text)._replace(answer_length=9) for n, text in CASES]
    found = [best.tokens for best, *_ in model.generate(prompts, 1, 1.0)]
    for (n, text), tokens in zip(CASES, found, strict=True):
        wanted = plain.generate(model.network, model.chat.processor, CLIPS[n], text, 8)
        assert tokens == [token for token in wanted if token not in model.chat.stop_tokens]


def test_beams_do_not_depend_on_the_batch(model, clips):
    prompts = [
        model.ask(clips[n], text, text)._replace(answer_length=4 + row)
        for row, (n, text) in enumerate(CASES)
    ]
    for prompt, together in zip(prompts, model.generate(prompts, 3, 1.0), strict=True):
        [alone] = model.generate([prompt], 3, 1.0)
        assert [each.tokens for each in together] == [each.tokens for each in alone]
        assert [e.score for e in together] == pytest.approx([e.score for e in alone], abs=1e-4)


def test_scores_are_those_of_a_plain_forward_pass_and_depend_on_the_frames(model, clips):
    cases = [(n, text, text[::-1]) for n, text in CASES] + [(2, "A dog.", ".god A")]
    found = model.score([model.answer(clips[n], text, answer) for n, text, answer in cases])
    network, processor = model.network, model.chat.processor
    end = "</s>" if network.config.model_type == "llava" else "<end>"
    end = processor.tokenizer.convert_tokens_to_ids(end)
    wanted = [plain.score(network, processor, CLIPS[n], *texts, end) for n, *texts in cases]
    assert found == pytest.approx(wanted, abs=1e-4)
    assert abs(found[0] - found[-1]) > 1e-3


def test_special_tokens_in_a_sentence_or_an_answer_stay_text(model, clips):
    words = model.chat.tokenizer
    special = words.get_added_vocab()
    text = "{{ 1 + 1 }} " + " ".join(special)
    for clip in clips:
        usual, odd = (model.answer(clip, each, each).tokens for each in ("x", text))
        assert [t for t in odd if t in special.values()] == [
            t for t in usual if t in special.values()
        ]
        assert words.decode(odd).count(text) == 2


def test_a_prompt_is_filled_in_one_pass():
    values = {"sentence": r"{target_language} \1 {0}", "target_language": "German"}
    filled = fill('{"to": "{target_language}"} {sentence}', values)
    assert filled == r'{"to": "German"} {target_language} \1 {0}'
