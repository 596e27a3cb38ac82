"""How each published corpus names its files, for `vidmt init`."""

from typing import NamedTuple


class Release(NamedTuple):
    title: str
    source: str
    target: str
    # A split's file, or the files whose lines correspond. `*` stands for what may vary.
    files: str | dict[str, str]
    splits: dict[str, str]  # the corpus's own word for each of ours
    size: str = "paper"  # of the translator
    note: str = ""


def _lines(clips: str, text: str = "{split}.%s") -> dict[str, str]:
    return {"clips": clips, "source": text % "{source}", "target": text % "{target}"}


VAL = {"train": "train", "dev": "val", "test": "test"}
VALID = VAL | {"dev": "valid"}
RELEASES = {
    "vatex": Release(
        "VATEX",
        "en",
        "zh",
        "https://eric-xw.github.io/vatex-website/data/vatex_{split}_v1.0.json",
        {"train": "training", "test": "validation"},
        note="The public test set's Chinese is withheld: report on validation, and tune on a "
        "slice of train.",
    ),
    "multi30k": Release(
        "Multi30K",
        "en",
        "de",
        _lines("{split}.txt", "raw/{split}.%s.gz"),
        VAL | {"test": "test_2016_flickr"},
        "small",
        "Published tables score the lowercased, tokenised text of tok/.",
    ),
    "visa": Release(
        "VISA",
        "ja",
        "en",
        "polysemy_{split}.json",
        VAL,
        "small",
        "Its other half is in omission_train.json, omission_val.json and omission_test.json.",
    ),
    "eva": Release("EVA", "ja", "en", "*eva*.json", VAL, note="One file holds the three splits."),
    "topicvd": Release("TopicVD", "en", "zh", _lines("{split}.info"), VALID),
    "trifine": Release("TriFine", "en", "zh", "*{split}*.json", VAL),
    "bigvideo": Release(
        "BigVideo",
        "en",
        "zh",
        _lines("{split}.id"),
        VALID,
        note='For its own features, set model = "imported" below, and run `vidmt import`.',
    ),
}
