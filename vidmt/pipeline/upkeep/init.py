"""A new workspace for VATEX."""

from pathlib import Path

from vidmt.config_file import CONFIG_NAME
from vidmt.errors import VidmtError
from vidmt.storage.files import write_bytes

VATEX_SETTINGS = """\
# VATEX, English to Chinese. Relative paths start from this folder.

[corpus]
source = "en"
target = "zh"
# The public test set's Chinese is withheld: report on validation, and tune on a slice of train.
train = "https://eric-xw.github.io/vatex-website/data/vatex_training_v1.0.json"
test = "https://eric-xw.github.io/vatex-website/data/vatex_validation_v1.0.json"

[videos]
sources = ["clips/", "kinetics-mirror", "youtube"]  # tried in order

# Remove a section to skip its feature. Each also takes fps, size, precision and weights.
[features.appearance]
model = "resnet152.tv_in1k"  # any timm name

[features.motion]
model = "i3d_r50"  # or "imported", after `vidmt import motion trainval.zip`

[features.objects]
model = "fasterrcnn_resnet50_fpn"  # or a Hugging Face detector, or a detectron2 config

[translator]
model = "spatial-han"  # or "best", or one of Yang et al.'s
size = "paper"  # or "small", for a CPU or a small corpus
# streams = ["objects", "motion"]  # unset: the model's own choice; [] is text only

[training]
# minutes = 10  # or steps = 2000; unset: until dev stops improving

[refresh]
# cron = "0 3 * * *"  # when `vidmt serve` looks for missing clips again
"""


def create_workspace(folder: Path) -> Path:
    file = folder / CONFIG_NAME
    if file.exists() or file.is_symlink():
        raise VidmtError(f"{file} already exists")
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    write_bytes(file, VATEX_SETTINGS.encode())
    return file
