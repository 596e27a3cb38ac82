"""A stand-in with the arguments and output of unbabel-comet 2.2's command.

`comet_check.py` tries the real one.
"""

import sys

COMET = """
import argparse, json, pathlib, sys
parser = argparse.ArgumentParser()
for name in ("sources", "translations", "references", "model", "to_json", "gpus"):
    parser.add_argument(f"--{name}", required=True)
for name in ("quiet", "only_system"):
    parser.add_argument(f"--{name}", action="store_true")
given = parser.parse_args()
with open(sys.argv[0] + ".calls", "a") as calls:
    print(given.model, file=calls)
if given.model == "no/such":
    raise KeyError("Model 'no/such' not supported by COMET.")
names = (given.sources, given.translations, given.references)
files = (open(name, encoding="utf-8") for name in names)
rows = [{"COMET": 0.9 if mt == ref else 0.3} for _, mt, ref in zip(*files, strict=True)]
pathlib.Path(given.to_json).write_text(json.dumps({given.translations: rows}))
"""


def write_comet_stand_in(file):
    """Returns the file in which it notes the model of each call."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!{sys.executable}{COMET}")
    file.chmod(0o755)
    (calls := file.with_suffix(".calls")).touch()
    return calls
