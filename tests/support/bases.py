"""Tiny models of transformers' real classes, with random weights and real tokenizers."""

import io
import json
import warnings

import sentencepiece
import torch
import transformers

TEXT = [
    "A red bin. The big bin. One very old bin. a red [n] . [c] [v] [p] 1,000",
    "一个红箱子。一个大垃圾桶,旧。",
    "translate English to Chinese: ",
]
FAMILIES = (
    "t5",
    "t5-1.1",
    "marian",
    "marian-two-vocabularies",
    "m2m100",
    "nllb",
    "mbart",
    "mbart50",
)
BART = {"d_model": 32, "max_position_embeddings": 64, "scale_embedding": True} | {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in {"layers": 2, "attention_heads": 2, "ffn_dim": 48}.items()
}
FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>"]


def write_base(folder, family="marian", seed=0):
    """It has the conventions of its family for English to Chinese, and knows neither."""
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(seed)
    write = _t5 if family.startswith("t5") else _marian if family.startswith("marian") else _fairseq
    with warnings.catch_warnings(action="ignore"):
        tokenizer, model = write(folder, family)
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(std=0.3)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return folder


def _pieces(folder):
    """Of a SentencePiece model with its default normalization, as most bases have."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXT * 3),
        model_writer=model,
        vocab_size=70,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
    )
    (file := folder / "pieces.model").write_bytes(model.getvalue())
    learned = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return str(file), {learned.id_to_piece(n): learned.get_score(n) for n in range(3, len(learned))}


def _numbered(tokens, file=None):
    ids = {token: number for number, token in enumerate(tokens)}
    if file:
        file.write_text(json.dumps(ids))
    return str(file) if file else ids


def _t5(folder, family):
    pieces = dict.fromkeys(["<pad>", "</s>", "<unk>"], 0.0) | _pieces(folder)[1]
    tokenizer = transformers.T5Tokenizer(vocab=[*pieces.items()], extra_ids=0)
    config = transformers.T5Config(
        vocab_size=len(tokenizer) + 3,  # T5 has more rows than tokens
        decoder_start_token_id=0,
        task_specific_params={"translation_en_to_zh": {"prefix": TEXT[-1]}},
        **{"d_model": 32, "d_kv": 16, "d_ff": 48, "num_layers": 2, "num_heads": 2},
        **{"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        if "1.1" in family
        else {},
    )
    model = transformers.T5ForConditionalGeneration(config)
    if "1.1" in family:
        model.lm_head.weight = torch.nn.Parameter(0.3 * torch.randn_like(model.lm_head.weight))
    return tokenizer, model


def _marian(folder, family):
    (file, pieces), two = _pieces(folder), "two" in family
    tags = [] if two else [">>cmn<<", ">>cmn_Hant<<", ">>cmn_Hans<<", ">>yue<<"]
    tokens = ["</s>", "<unk>", *pieces, *tags, "<pad>"]
    second = [*tokens[:2], *reversed(pieces), "<pad>", "further"]
    tokenizer = transformers.MarianTokenizer(
        file,
        file,
        _numbered(tokens, folder / "vocab.json"),
        _numbered(second, folder / "target_vocab.json") if two else None,
        source_lang="eng",
        target_lang="zho",
        separate_vocabs=two,
    )
    config = transformers.MarianConfig(
        vocab_size=len(tokens),
        decoder_vocab_size=len(second if two else tokens),
        share_encoder_decoder_embeddings=not two,
        pad_token_id=len(tokens) - 1,
        decoder_start_token_id=len(tokens) - 1,
        eos_token_id=0,
        init_std=0.1,
        **BART,
    )
    return tokenizer, transformers.MarianMTModel(config)


def _fairseq(folder, family):
    file, pieces = _pieces(folder)
    scored = [*(dict.fromkeys(FAIRSEQ, 0.0) | pieces).items()]
    if family == "m2m100":
        vocabulary = _numbered([*FAIRSEQ, *pieces], folder / "vocab.json")
        tokenizer = transformers.M2M100Tokenizer(vocabulary, file)
    elif family == "nllb":
        letters = sorted({*"".join(pieces)})
        tokenizer = transformers.NllbTokenizer(vocab=_numbered([*FAIRSEQ, *letters]), merges=[])
    elif family == "mbart":
        tokenizer = transformers.MBartTokenizer(vocab=scored)
    else:
        tokenizer = transformers.MBart50Tokenizer(vocab=[("", 0.0)] * 3 + scored[4:])
    size = len(FAIRSEQ) + len(pieces) + 108 if family == "m2m100" else len(tokenizer)
    name = "MBart" if family.startswith("mbart") else "M2M100"
    start = {} if family == "mbart" else {"decoder_start_token_id": 2}
    config = getattr(transformers, f"{name}Config")(vocab_size=size, init_std=0.1, **BART, **start)
    return tokenizer, getattr(transformers, f"{name}ForConditionalGeneration")(config)
