"""`vidmt score` and `vidmt compare` beside sacreBLEU's command, from start to exit.

Both give BLEU and chrF. For Chinese vidmt gives BLEU twice, by characters and by `zh`.
"""

import json
import sys

import numpy as np

from benchmarks.measure import VIDMT, Row, alternately, command_seconds, run
from reference.systems import corpus
from vidmt.text_files import read_lines

SACREBLEU = [sys.executable, "-m", "sacrebleu"]
ERROR_RATES = (0.25, 0.27)


def references(bench):
    """By name: real sentences, and the tokeniser that vidmt takes for them."""
    if not bench.shared:
        drawn = [each.target for each in corpus(np.random.default_rng(0), 2000)]
        return {"drawn Chinese": (drawn, "char")}
    german = bench.shared / "multi30k/raw"
    clips = json.loads((bench.shared / "vatex/train.json").read_text())
    return {
        "German test": (read_lines(german / "test_2016_flickr.de.gz"), "13a"),
        "German": (read_lines(german / "train.de.gz"), "13a"),
        "Chinese": ([text for clip in clips for text in clip["chCap"][5:]], "char"),
    }


def write_systems(folder, lines, by_word):
    """The references, and then copies in which some tokens are replaced by others."""
    random, space = np.random.default_rng(0), " " * by_word
    rows = [line.split() if by_word else [*line] for line in lines]
    tokens = [token for row in rows for token in row]
    files = [folder / f"{name}.txt" for name in ("reference", *ERROR_RATES)]
    for file, rate in zip(files, (0, *ERROR_RATES), strict=True):
        wrong = iter(random.random(len(tokens)) < rate)
        others = iter(random.permutation(tokens).tolist())
        spoilt = (space.join(next(others) if next(wrong) else t for t in row) for row in rows)
        file.write_text("".join(f"{line}\n" for line in spoilt))
    return files


def measure(bench):
    for name, (lines, tokenizer) in references(bench).items():
        wanted, first, second = write_systems(bench.folder, lines, tokenizer == "13a")
        theirs = [*SACREBLEU, wanted, "-m", "bleu", "chrf", "-tok", tokenizer, "-w", 2, "-i", first]
        score = [*VIDMT, "score", first, wanted]
        ours = json.loads(run(*score, "--json"))
        assert [ours["bleu"], ours["chrf"]] == json.loads(run(*theirs, "-b"))
        compare = [*VIDMT, "compare", first, second, "--reference", wanted]
        paired = [*theirs, second, "--paired-bs", "-f", "text"]
        for command, pair in {"score": (score, theirs), "compare": (compare, paired)}.items():
            timers = (lambda each=each: command_seconds(*each) for each in pair)
            work = f"`vidmt {command}`, {len(lines):,} {name} sentences"
            yield Row(work, "s", *alternately(bench.repeats, *timers), "under 0.5x")
