"""Writing the demo's workspace: clips, captions and settings."""

import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from vidmt.config_file import CONFIG_NAME
from vidmt.errors import VidmtError
from vidmt.pipeline.demo import drawing
from vidmt.progress import progress_bar
from vidmt.storage.files import write_bytes

NOUNS = {
    "bin": {"箱子": drawing.box, "垃圾桶": drawing.dustbin},
    "bat": {"球棒": drawing.club, "蝙蝠": drawing.flying_bat},
}
VERBS = {"moving": ("滑动", "跳动"), "shaking": ("摇摆", "颠簸")}  # sideways, up and down
FRAMES = [
    ("A {noun} is {verb}.", "一个{noun}在{verb}。"),
    ("The {noun} keeps {verb}.", "这个{noun}不停地{verb}。"),
    ("There is a {noun} {verb} on the screen.", "屏幕上有一个{noun}在{verb}。"),
    ("We can see a {noun} {verb}.", "我们能看到一个{noun}在{verb}。"),
    ("Look, the {noun} is {verb} again.", "看，这个{noun}又在{verb}。"),
]
CLIPS = {"train": 360, "dev": 24, "test": 96}
MISSING, CORRUPT = 7, 16  # of every twenty clips
PAIRS = "pairs"  # the contrastive set
# A clip's number has a bit for the sense of each noun, and one for the direction.
OTHER_NOUNS, OTHER_DIRECTION = 0b011, 0b100

Row = dict[str, str]

SETTINGS = """\
# vidmt's demo: drawn clips, and real pretrained weights at small input sizes.

[corpus]
train = "train.jsonl"
dev = "dev.jsonl"
test = "test.jsonl"

[corpus.sets]
pairs = "pairs.jsonl"

[videos]
sources = ["clips/"]

[features.appearance]
model = "resnet18.a1_in1k"
size = 96

[features.motion]
model = "i3d_r50_inflated_imagenet"
size = 112

[features.objects]
model = "facebook/detr-resnet-50"
size = 160
boxes = 12

[translator]
model = "spatial-han"
streams = ["objects", "motion"]
size = "small"

[training]
steps = 400
batch_size = 32
eval_steps = 50
"""


def create_demo(folder: Path) -> None:
    """A demo that is already there is kept; any other files are never written over."""
    settings = folder / CONFIG_NAME
    if not (settings.exists() and settings.read_text().startswith(SETTINGS.partition(":")[0])):
        if folder.exists() and any(folder.iterdir()):
            raise VidmtError(f"{folder} is not empty; give the demo a folder of its own")
        write_bytes(settings, SETTINGS.encode())
    (folder / "clips").mkdir(exist_ok=True)
    unwritten = [split for split in CLIPS if not (folder / f"{split}.jsonl").exists()]
    with progress_bar("Drawing clips", sum(CLIPS[split] for split in unwritten)) as update:
        for split in unwritten:
            random, lines = np.random.default_rng([*CLIPS].index(split)), []
            for number in range(CLIPS[split]):
                lines += _write_scene(folder, f"{split}-{number:03d}", number, random)
                update(advance=1)
            _write_rows(folder / f"{split}.jsonl", lines)
    if not (folder / f"{PAIRS}.jsonl").exists():
        _write_rows(folder / f"{PAIRS}.jsonl", _pairs())


def _write_rows(file: Path, rows: Iterable[Row]) -> None:
    write_bytes(file, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode())


def _scene(number: int) -> tuple[dict[str, str], bool]:
    """The sense of every noun that a clip shows, and whether they move up and down.

    Scenes take turns, so text can only guess.
    """
    scenes = list(itertools.product(*NOUNS.values()))
    turn, scene = divmod(number, len(scenes))
    return dict(zip(NOUNS, scenes[scene], strict=True)), turn % 2 == 1


def _sentence(number: int, frame: tuple[str, str], noun: str, verb: str) -> Row:
    (english, chinese), (shown, vertical) = frame, _scene(number)
    return {
        "source": english.format(noun=noun, verb=verb),
        "target": chinese.format(noun=shown[noun], verb=VERBS[verb][vertical]),
    }


def _write_scene(folder: Path, clip: str, number: int, random: np.random.Generator) -> list[Row]:
    shown, vertical = _scene(number)
    path = folder / "clips" / f"{clip}.mp4"
    if number % 20 != MISSING:
        things = [NOUNS[noun][sense] for noun, sense in shown.items()]
        drawing.write_clip(path, things, vertical, random)
    if number % 20 == CORRUPT:
        path.write_bytes(path.read_bytes()[:1000])
    rows = []
    for frame in FRAMES:
        noun, verb = str(random.choice([*NOUNS])), str(random.choice([*VERBS]))
        rows.append({"clip": clip} | _sentence(number, frame, noun, verb))
    return rows


def _pairs() -> Iterator[Row]:
    """Test clips two by two, whose translations differ in the noun alone or in the verb alone."""
    frames = itertools.cycle(FRAMES)
    for first in range(CLIPS["test"]):
        second = first ^ (OTHER_DIRECTION if first // 8 % 2 else OTHER_NOUNS)
        if second < first or {first % 20, second % 20} & {MISSING, CORRUPT}:
            continue
        for (noun, verb), frame in zip(itertools.product(NOUNS, VERBS), frames, strict=False):
            rows = {number: _sentence(number, frame, noun, verb) for number in (first, second)}
            for own, other in itertools.permutations(rows):
                yield {"clip": f"test-{own:03d}", **rows[own], "contrast": rows[other]["target"]}
