"""Does a `vlm` run see? And how fast is it beside a plain loop over transformers' `generate`?

SmolVLM-256M is too small to translate, so it chooses between two English captions instead. This
needs Multi30K in `VIDMT_SHARED`, and some of its photographs in the folder `VIDMT_PICTURES`.
"""

import gzip
import json
import os
import random
from pathlib import Path

import numpy as np
from PIL import Image

import vidmt
from benchmarks.measure import Row, alternately, seconds
from reference import vlm as plain

BASE = "HuggingFaceTB/SmolVLM-256M-Instruct"
PAIRS = 50
# The source of every line, so only the picture tells the captions apart. It was chosen on the 50
# pairs that follow the reported ones.
REQUEST = "Write a short caption for this photograph."
TIMED_PICTURES, SENTENCES_EACH = 2, 5  # as VATEX has five sentences for a clip
SETTINGS = f"""
[corpus]
source = "en"
target = "en"
test = "test.jsonl"
[translator]
model = "vlm"
base = "{BASE}"
prompt = "{{sentence}}"
[search]
beam = 1
"""


def measure(bench):
    if not (bench.shared and os.environ.get("VIDMT_PICTURES")):
        raise SystemExit("this benchmark needs VIDMT_SHARED and VIDMT_PICTURES")
    captioned = photographs(bench)
    (bench.folder / "vidmt.toml").write_text(f'device = "{bench.device}"{SETTINGS}')
    chosen = captioned[: 2 * PAIRS]
    rows = [
        {"clip": file.stem, "path": str(file), "source": REQUEST, "target": caption}
        | {"contrast": chosen[number ^ 1][1]}
        for number, (file, caption) in enumerate(chosen)
    ]
    (bench.folder / "test.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pipeline = vidmt.Pipeline(bench.folder)
    pipeline.fetch(), pipeline.train()
    groups = pipeline.evaluate().groups()
    for name, target in {"right": "75", "withheld": "", "wrong": ""}.items():
        found = groups[f"{name}_video"].contrastive
        work = f"SmolVLM-256M prefers a photograph's own caption, {PAIRS} pairs, {name} picture"
        unit = f"% (95% interval {found.low:.0f} to {found.high:.0f})"
        yield Row(work, unit, [found.value], target=target)
    yield speed(bench, captioned)


def photographs(bench):
    """Each with its English caption, in a seeded order."""
    corpus, folder = bench.shared / "multi30k", Path(os.environ["VIDMT_PICTURES"]).resolve()
    names = (corpus / "train.txt").read_text().split()
    captions = gzip.decompress((corpus / "raw/train.en.gz").read_bytes()).decode().splitlines()
    found = [(folder / n, c) for n, c in zip(names, captions, strict=True) if (folder / n).exists()]
    random.Random(0).shuffle(found)
    return found


def speed(bench, captioned, beam=5):
    """The loop has the same weights, number format, pictures (not split) and limits on length."""
    workspace = vidmt.Pipeline(bench.folder, [f"search.beam={beam}"]).workspace
    translator = vidmt.Translator(workspace)
    model = translator.systems[0].model
    files = [file for file, _ in captioned[:TIMED_PICTURES] for _ in range(SENTENCES_EACH)]
    texts = [f"Translate into German: {caption}" for _, caption in captioned[: len(files)]]

    def loop():
        for file, text in zip(files, texts, strict=True):
            frames = [np.asarray(Image.open(file).convert("RGB"))]
            limit = model.ask(model.no_clip, text, text).answer_length
            plain.generate(model.network, model.chat.processor, frames, text, limit, beam)

    ours, baseline = alternately(
        bench.repeats,
        lambda: len(texts) / seconds(lambda: translator.translate(texts, files)),
        lambda: len(texts) / seconds(loop),
    )
    work = f"SmolVLM-256M, {SENTENCES_EACH} sentences a picture, beam {beam}, against `generate`"
    return Row(work, "sentences/s", ours, baseline)
