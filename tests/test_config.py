import subprocess
import sys

import pytest

from tests.support.paths import DOCS
from tests.support.workspaces import vidmt
from vidmt.config_file import setting_keys
from vidmt.errors import VidmtError
from vidmt.pipeline.streams import streams, wanted_features
from vidmt.pipeline.workspace import Workspace


def test_a_bom_and_crlf_change_nothing(tmp_path):
    (tmp_path / "vidmt.toml").write_bytes(b"\xef\xbb\xbf[training]\r\nsteps = 7\r\n")
    assert Workspace.open(tmp_path).config.training.steps == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[training]\nstep = 7", "did you mean 'training.steps'"),
        ("[Training]\nsteps = 7", "did you mean 'training'"),
        ("[features.object]\nfps = 2", "did you mean 'features.objects'"),
        ("[corpus.train]\nclips = 'a'\nsorce = 'b'", "did you mean 'corpus.train.source'"),
        ("[features.motion]\nfps = 0", "features.motion.fps = 0"),
        ("[training]\nminutes = inf", "training.minutes"),
        ("[training\n", "not valid TOML"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "vidmt.toml").write_text(text)
    with pytest.raises(VidmtError, match=f"vidmt.toml.*{cause}"):
        Workspace.open(tmp_path)


def test_set_takes_a_toml_value_or_else_a_string(tmp_path):
    overrides = ["translator.streams=[]", "features.objects.model=facebook/detr-resnet-50"]
    workspace = Workspace.open(tmp_path, overrides)
    assert streams(workspace.config) == []
    assert workspace.recipe("objects").model == "facebook/detr-resnet-50"


def test_a_store_is_named_by_its_recipe_and_nothing_else(tmp_path):
    def name(*overrides):
        return Workspace.open(tmp_path, overrides).recipe("objects").name

    assert name() == name("device=cpu", "extraction.batch_size=3", "extraction.workers=5")
    changes = ["fps=2", "precision=exact", "weights=random", "size=300", "boxes=9", "proposals=50"]
    assert (
        len({name(), *(name(f"features.objects.{each}") for each in changes)}) == len(changes) + 1
    )
    (tmp_path / "a.pth").write_bytes(b"one")
    (tmp_path / "b.pth").write_bytes(b"one")
    first = name("features.objects.weights=a.pth")
    assert first == name("features.objects.weights=b.pth")
    (tmp_path / "a.pth").write_bytes(b"two")
    assert first != name("features.objects.weights=a.pth")


def test_init_writes_the_defaults_and_never_overwrites(tmp_path):
    vidmt("init", tmp_path / "new")
    written, default = Workspace.open(tmp_path / "new"), Workspace.open(tmp_path)
    assert [written.recipe(name) for name in wanted_features(written.config)] == [
        default.recipe(name) for name in ("appearance", "motion", "objects")
    ]
    assert "already exists" in vidmt("init", tmp_path / "new", status=1).stderr


def test_a_command_outside_a_workspace_says_so(tmp_path):
    assert "vidmt init" in vidmt("fetch", "-C", tmp_path, status=1).stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("vidmt.cli", "numpy pydantic torch prefect"),
        ("vidmt.pipeline.features.extract.step", "torch prefect"),
        ("vidmt.pipeline.study", "torch prefect"),
    ],
)
def test_light_parts_stay_light(module, heavy):
    code = f"import sys, {module}; sys.exit(bool(set({heavy.split()}) & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_manual_lists_every_setting():
    page = (DOCS / "configuration.md").read_text()
    keys = [
        key for key in setting_keys() if "." in key and not key.startswith(("corpus.", "features."))
    ]
    assert [key for key in keys if f"`{key}`" not in page] == []
