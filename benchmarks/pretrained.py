"""t5-small before any step, beside transformers' own `generate`, on Multi30K's validation set."""

import gzip
import time
from functools import partial

import transformers

import vidmt
from benchmarks.measure import Row, alternately

BASE, PREFIX = "google-t5/t5-small", "translate English to German: "
SENTENCES, BEAM, BATCH = 128, 5, 32


def measure(bench):
    if not bench.shared:
        return
    english, german = (_lines(bench.shared / f"multi30k/raw/val.{s}.gz") for s in ("en", "de"))
    rows = [f"c{n}\t{english[n]}\t{german[n]}\n" for n in range(-4, 0)]
    (bench.folder / "train.tsv").write_text("clip\tsource\ttarget\n" + "".join(rows))
    (bench.folder / "vidmt.toml").write_text(
        f'device = "{bench.device}"\ncorpus = {{ target = "de", train = "train.tsv" }}\n'
        f'translator = {{ model = "pretrained", base = "{BASE}", streams = [] }}\n'
        f"training.steps = 0\nsearch.beam = {BEAM}\n"
    )
    vidmt.Pipeline(bench.folder).train()
    translator, sentences = (
        vidmt.Translator.load(bench.folder),
        sorted(english[:SENTENCES], key=len),
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(BASE).to(bench.device)

    def generate(texts):
        for start in range(0, len(texts), BATCH):
            prompts = [PREFIX + text for text in texts[start : start + BATCH]]
            given = tokenizer(prompts, padding=True, return_tensors="pt").to(bench.device)
            written = model.generate(**given, num_beams=BEAM, max_new_tokens=200)
            yield from tokenizer.batch_decode(written, skip_special_tokens=True)

    found = {}

    def rate(name, translate):
        began = time.perf_counter()
        found[name] = [*translate(sentences)]
        return len(sentences) / (time.perf_counter() - began)

    ours, theirs = partial(rate, "ours", translator.translate), partial(rate, "theirs", generate)
    work = f"t5-small, beam {BEAM}, against generate in batches of {BATCH}"
    yield Row(work, "sentences/s", *alternately(bench.repeats, ours, theirs))
    same = sum(a == b for a, b in zip(found["ours"], found["theirs"], strict=True))
    yield Row("Translations that equal those of generate", f"of {SENTENCES}", [same], target="all")


def _lines(file):
    return gzip.decompress(file.read_bytes()).decode().splitlines()
