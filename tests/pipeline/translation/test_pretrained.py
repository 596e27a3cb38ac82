"""`translator.model = "pretrained"`, against transformers itself."""

import gzip
import json
import shutil
from functools import cache
from itertools import chain

import pytest
import torch
import transformers
from safetensors.torch import load_file

import vidmt
from tests.support.bases import FAMILIES, write_base
from tests.support.workspaces import pipeline_in, word_workspace, write_rows
from vidmt.errors import VidmtError
from vidmt.models.translators.base import Decoding
from vidmt.models.translators.inputs import END, UNKNOWN, Source
from vidmt.models.translators.pretrained.languages import default_base
from vidmt.models.translators.search import beam_search
from vidmt.pipeline.translation.batches import collate, pad
from vidmt.pipeline.translation.train import tuning
from vidmt.pipeline.translation.train.plan import make_plan
from vidmt.pipeline.translation.train.trainer import Trainer
from vidmt.pipeline.translation.translate import search
from vidmt.pipeline.translation.translate.compatibility import stores_for
from vidmt.pipeline.translation.translate.system import System
from vidmt.records import Sentence

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

CPU = torch.device("cpu")
PAIRS = {
    "A red bin.": "一个红箱子。",
    "One very old bin. The big bin.": "一个大垃圾桶。",
    "bin": "旧",
}
# What each family's documentation has its users do: a prefix, the tokenizer's languages, and the
# argument by which `generate` is given the target language.
USAGE = {
    "t5": ("translate English to Chinese: ", None, None),
    "t5-1.1": ("translate English to Chinese: ", None, None),
    "marian": (">>cmn_Hans<< ", None, None),
    "marian-two-vocabularies": ("", None, None),
    "m2m100": ("", ("en", "zh"), ("forced_bos_token_id", "__zh__")),
    "nllb": ("", ("eng_Latn", "zho_Hans"), ("forced_bos_token_id", "zho_Hans")),
    "mbart": ("", ("en_XX", "zh_CN"), ("decoder_start_token_id", "zh_CN")),
    "mbart50": ("", ("en_XX", "zh_CN"), ("forced_bos_token_id", "zh_CN")),
}
MAX_TOKENS = 12


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return cache(lambda family: write_base(tmp_path_factory.mktemp(family), family))


@pytest.fixture(scope="module")
def template(tmp_path_factory, base):
    folder = word_workspace(tmp_path_factory.mktemp("words") / "workspace")
    shutil.copytree(base("marian"), folder / "base")
    settings = (folder / "vidmt.toml").read_text()
    ours = '[translator]\nmodel = "pretrained"\nbase = "base"\nstreams = ["objects"]\n'
    ours += "adapter_width = 16\nfreeze_embeddings = false\ndropout = 0.1\n"
    ours += "video_scales = []\nvisual_prior = false\n"
    (folder / "vidmt.toml").write_text(f'device = "cpu"{settings}'.replace("[translator]\n", ours))
    return folder


@pytest.fixture
def folder(template, tmp_path):
    return shutil.copytree(template, tmp_path / "workspace")


@pytest.fixture(autouse=True)
def short_translations(request, monkeypatch):
    """Random weights may never come to an end."""
    if "shared" not in request.fixturenames:
        monkeypatch.setattr(search, "length_limits", lambda s: s.tokens[:, 0] * 0 + MAX_TOKENS + 1)


def train(folder, *overrides):
    pipeline = pipeline_in(folder, *overrides)
    return pipeline.workspace.runs.find(pipeline.train().run)


@pytest.mark.parametrize("family", FAMILIES)
def test_before_any_step_a_run_is_its_base_as_transformers_would_use_it(folder, base, family):
    run = train(folder, f"translator.base={base(family)}", "training.steps=0")
    prefix, languages, language = USAGE[family]
    options = dict(zip(("src_lang", "tgt_lang"), languages or (), strict=False))
    tokenizer = transformers.AutoTokenizer.from_pretrained(base(family), **options)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(base(family)).eval()
    system, stores = System.trained(run, CPU), stores_for(pipeline_in(folder).workspace, run)
    sentences = [Sentence("", "test1", *pair) for pair in PAIRS.items()]
    examples = system.examples(sentences, stores)
    assert all(each.clips for each in examples)

    found = system.likelihoods(examples, stores)
    translator = vidmt.Translator(pipeline_in(folder, "search.beam=1").workspace)
    greedy = translator.translate([*PAIRS], clips=["test1"] * 3)
    for (source, target), likelihood, text in zip(PAIRS.items(), found, greedy, strict=True):
        given = tokenizer(prefix + source, text_target=target, return_tensors="pt")
        logits, labels = model(**given).logits[0].detach(), given.pop("labels")[0]
        logits[:, tokenizer.pad_token_id] = -torch.inf
        forced = {language[0]: tokenizer.convert_tokens_to_ids(language[1])} if language else {}
        scores = logits.log_softmax(-1).gather(1, labels[:, None])[:, 0]
        scores = scores[~torch.isin(labels, torch.tensor([*forced.values()], dtype=torch.long))]
        assert likelihood == (pytest.approx(float(scores.sum()), abs=1e-3), len(scores))

        prompt = 1 + ("forced_bos_token_id" in forced)
        written = model.generate(
            **given,
            **forced,
            max_length=prompt + MAX_TOKENS,
            forced_eos_token_id=None,
            suppress_tokens=[tokenizer.pad_token_id, tokenizer.unk_token_id],
            begin_suppress_tokens=[tokenizer.eos_token_id],
        )
        assert text == tokenizer.decode(written[0, prompt:], skip_special_tokens=True).strip()

    # The cache, through the reordering of beams, gives the scores of reading all at once.
    source = collate(examples, stores)
    with torch.inference_mode():
        cached, plain = (
            beam_search([decoding], torch.tensor([4, 9, 6]), 3)
            for decoding in (system.model.start_search(source), Decoding(system.model, source))
        )
    for ours, wanted in zip(chain(*cached), chain(*plain), strict=True):
        assert ours == (wanted.tokens, pytest.approx(wanted.score, abs=1e-4))


@pytest.mark.downloads
def test_before_any_step_t5_gives_exactly_the_translations_of_transformers(tmp_path, shared):
    english, german = (
        gzip.decompress((shared / f"multi30k/raw/val.{side}.gz").read_bytes()).decode().splitlines()
        for side in ("en", "de")
    )
    for split, rows in {"train": range(2), "dev": range(2, 3)}.items():
        pairs = [{"clip": f"c{n}", "source": english[n], "target": german[n]} for n in rows]
        write_rows(tmp_path / f"{split}.jsonl", pairs)
    name = "google-t5/t5-small"
    (tmp_path / "vidmt.toml").write_text(
        'corpus = { target = "de", train = "train.jsonl", dev = "dev.jsonl" }\n'
        f'translator = {{ model = "pretrained", base = "{name}" }}\n'
    )
    run = train(tmp_path, "translator.streams=[]", "training.steps=0")
    assert len(run.spec.architecture["revision"]) == 40

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    sample = english[3:9]
    prompts = [f"translate English to German: {each}" for each in sample]
    given = tokenizer(prompts, padding=True, return_tensors="pt")
    written = model.generate(**given, num_beams=5, max_new_tokens=100)
    wanted = tokenizer.batch_decode(written, skip_special_tokens=True)
    assert vidmt.Translator.load(tmp_path).translate(sample) == wanted


def test_it_learns_to_use_the_video_which_its_twin_cannot(folder):
    pipeline = pipeline_in(
        folder, "training.steps=70", "training.learning_rate=0.04", "translator.video_scales=[0.01]"
    )
    result = pipeline.experiment()
    scores = result.evaluate
    assert scores.right_video.bleu > max(90, scores.wrong_video.bleu + 15)
    assert 40 < result.twin.all.bleu < scores.all.bleu - 10

    run = pipeline.workspace.runs.find()
    assert run.outcome.tuning == {}  # all but silencing the video loses on dev
    system, stores = System.trained(run, CPU), stores_for(pipeline.workspace, run)
    examples = system.examples(pipeline.corpus.sentences["test"][:6], stores)
    source, target = collate(examples, stores), pad([each.target for each in examples])
    maps = system.model.attention_maps(source, target)
    assert maps["text"].shape == (*target.shape, source.tokens.shape[1])
    shares = maps["objects"].sum(dim=(1, 2))
    assert [bool(share) for share in shares] == [bool(each.clips) for each in examples]
    words = [system.target.tokens[token] for token in examples[0].target[:-1]]
    assert "".join(words).strip() == "一个红箱子。"


@pytest.mark.parametrize("rank", [0, 4])
def test_an_interrupted_run_ends_as_an_undisturbed_one(folder, template, monkeypatch, rank):
    chosen = [
        f"translator.lora_rank={rank}",
        "training.averaging=0.5",
        "translator.sampled_tokens=5",
    ]
    undisturbed = train(shutil.copytree(template, folder.with_name("other")), *chosen)
    steps, step = iter(range(99)), Trainer.step

    def interrupted(*arguments):
        if next(steps) == 3:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(Trainer, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(folder, *chosen)
    saved = load_file(folder / "runs" / undisturbed.name / "checkpoint.safetensors")
    weights = load_file(train(folder, *chosen).weights)
    assert next(steps) == 9  # it took up at the fourth of eight
    torch.testing.assert_close(weights, load_file(undisturbed.weights), atol=0, rtol=0)
    assert all(weight.any() for name, weight in weights.items() if "lora_B" in name)
    own = [name for name in (*saved, *weights) if "network." in name]
    assert all("lora_" in name for name in own) == bool(rank)
    assert sum("embed_tokens" in name or "lm_head" in name for name in own) == 0  # tied, or frozen


def test_a_whole_run_needs_no_base_and_a_lora_run_needs_the_very_same(folder, tmp_path):
    whole, lora = train(folder), train(folder, "translator.lora_rank=2")
    before = [vidmt.Translator.load(run.folder).n_best(["bin"], 1) for run in (whole, lora)]
    moved = folder.rename(tmp_path / "moved")
    assert vidmt.Translator.load(moved, lora.name).n_best(["bin"], 1) == before[1]
    assert make_plan(pipeline_in(moved).inputs).run.name == whole.name

    write_base(moved / "base", seed=1)
    assert make_plan(pipeline_in(moved).inputs).run.name != whole.name
    with pytest.raises(VidmtError, match="no longer those that the run started from"):
        vidmt.Translator.load(moved, lora.name)
    shutil.rmtree(moved / "base")
    with pytest.raises(VidmtError, match="needs its base"):
        vidmt.Translator.load(moved, lora.name)
    alone = shutil.copytree(moved / "runs" / whole.name, tmp_path / "alone")
    assert vidmt.Translator.load(alone).n_best(["bin"], 1) == before[0]
    pipeline_in(moved).workspace.runs.find(whole.name).remove()
    assert not (moved / "runs" / whole.name).exists()


def test_code_that_a_base_or_a_run_names_is_not_run(folder):
    (folder / "base/own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    own = {"AutoConfig": "own.A", "AutoModelForSeq2SeqLM": "own.B", "AutoTokenizer": ["own.C"] * 2}
    for file in (folder / "base/config.json", folder / "base/tokenizer_config.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"auto_map": own}))
    (folder / "base/custom_generate").mkdir()
    shutil.copy(folder / "base/own.py", folder / "base/custom_generate/generate.py")
    # Many bases are published only in this format.
    torch.save(load_file(folder / "base/model.safetensors"), folder / "base/pytorch_model.bin")
    (folder / "base/model.safetensors").unlink()
    run = train(folder)
    shutil.copy(folder / "base/own.py", run.base)
    vidmt.Translator.load(run.folder).translate(["bin"])
    assert not (folder / "ran").exists()


def test_video_can_be_added_to_a_run_and_runs_of_one_vocabulary_make_an_ensemble(folder, base):
    parent = train(folder, "translator.streams=[]", "translator.lora_rank=2")
    start = f"training.init_from={parent.name}"
    child = train(folder, start, "training.steps=0")
    alone, together = (
        vidmt.Translator.load(folder, runs).n_best(["A red bin."], 1, clips=["test1"])[0][0]
        for runs in ([parent.name], [child.name, parent.name])
    )
    assert together == (alone.text, pytest.approx(alone.score, abs=1e-4))
    with pytest.raises(VidmtError, match=r"lora_rank = 2, which cannot be changed"):
        train(folder, start, "translator.lora_rank=0")
    other = train(folder, f"translator.base={base('t5')}", "training.steps=0")
    with pytest.raises(VidmtError, match="same target vocabulary"):
        vidmt.Translator.load(folder, [parent.name, other.name])


def test_masks_special_tokens_and_punctuation_come_through_the_tokenizer(folder):
    text = (folder / "train.jsonl").read_text()
    (folder / "train.jsonl").write_text(text.replace(json.dumps("。")[1:-1], "，。"))
    system = System.trained(train(folder, "translator.mask=progressive:1"), CPU)
    (example,) = system.examples([Sentence("", "", "A red bin.", "旧，1,000，大")], {})
    assert (
        "".join(system.source.tokens[n] for n in example.source) == ">>cmn_Hans<< a red bin [p]</s>"
    )
    assert system.target.decode(example.target[:-1]) == "旧，1,000，大"
    *inner, last = system.source.encode("bin </s> <pad> bin")
    assert (min(inner), inner.count(UNKNOWN), END in inner, last) == (UNKNOWN, 2, False, END)


def test_a_base_gets_no_more_tokens_than_it_has_positions(folder, monkeypatch):
    translator = vidmt.Translator.load(train(folder, "training.steps=0").folder)
    monkeypatch.undo()
    translator.systems[0].system.model.network.final_logits_bias[0, 0] = -30  # of the end token
    assert translator.translate(["bin " * 20])[0]
    tokens = torch.full((1, 70), END + 1)
    maps = translator.systems[0].system.model.attention_maps(Source(tokens[:, :5]), tokens)
    assert maps["text"].sum(dim=-1)[0].round().tolist() == [1] * 64 + [0] * 6
    with pytest.raises(VidmtError, match="takes at most 64"):
        translator.translate(["bin " * 70])


def test_the_visual_prior_favours_the_tokens_of_similar_clips_and_is_kept(folder, monkeypatch):
    rising = iter(range(9))
    monkeypatch.setattr(tuning, "dev_bleu", lambda *_, **__: next(rising))
    run = train(folder, "translator.visual_prior=true", "translator.video_scales=[0.5]")
    assert run.outcome.tuning == {"video_scale": 0.5, "visual_prior": True}
    system, stores = System.trained(run, CPU), stores_for(pipeline_in(folder).workspace, run)
    sentences = [Sentence("", clip, "bin", None) for clip in ("test1", "test2", "test5")]
    source = collate(system.examples(sentences, stores), stores)
    dustbin, box, no_video = system.model.logits_processors(source, None)[-1].bias
    word = system.target.encode("垃圾桶")[-2]
    assert dustbin[word] > 0 > box[word]
    assert not no_video.any()
    assert box[system.target.encode("bin")[-2]] == 0


def test_the_sampled_loss_is_that_of_the_whole_output_layer_on_average(folder):
    model = System.untrained(train(folder, "translator.sampled_tokens=10")).model
    model.expect_targets([*range(10, 20)])
    outputs, labels = torch.randn(6, 32), torch.tensor([END, 10, 11, 15, 19, 19])
    whole = model.logits(outputs).detach()
    with torch.no_grad():
        draws = [model.training_logits(outputs, labels) for _ in range(1000)]
    logits, places = draws[0]
    assert logits.shape[1] < whole.shape[1] / 2
    torch.testing.assert_close(logits[range(6), places], whole[range(6), labels])
    totals = torch.stack([each.exp().sum(dim=1) for each, _ in draws]).mean(dim=0)
    torch.testing.assert_close(totals, whole.exp().sum(dim=1), rtol=0.05, atol=0)


@pytest.mark.parametrize(
    ("family", "settings", "cause"),
    [
        ("marian", ["corpus.source=de"], "does not know 'de' as a source language, only eng"),
        ("marian", ["corpus.target=ja"], "does not know 'ja' as a target language, only cmn, "),
        ("marian", ["translator.target_code=cmn_Hanz"], "did you mean 'cmn_Han"),
        ("marian", ["translator.revision=main"], "for a model on the Hub"),
        ("marian", ["translator.base=objects"], "objects has no config.json"),
        ("t5", ["corpus.source=fr"], "does not know 'fr' as a source language, only en"),
        ("nllb", ["corpus.source=tlh"], "does not know 'tlh'"),
        ("t5", ["corpus.train=unspelt.jsonl"], "cannot spell 'zh'"),
    ],
)
def test_what_a_base_cannot_do_is_refused_before_a_run_is_made(
    folder, base, family, settings, cause
):
    target = "の箱" if "corpus.target=ja" in settings else "鑫的淼"
    rows = [{"clip": f"train{n}", "source": "A bin.", "target": target} for n in range(1, 5)]
    write_rows(folder / ("train.jsonl" if "の" in target else "unspelt.jsonl"), rows)
    with pytest.raises(VidmtError, match=cause):
        train(folder, f"translator.base={base(family)}", *settings)
    assert not [*folder.glob("runs/pretrained*")]


def test_only_some_pairs_have_a_default_base():
    assert default_base("en", "zh-Hans") == default_base("en", "zh") != default_base("zh", "en")
    with pytest.raises(VidmtError, match=r"no default base from 'en' to 'ja'.*translator\.base"):
        default_base("en", "ja")
