"""`vidmt init` for corpora other than VATEX."""

import json
import tomllib

import pytest

from tests.support.workspaces import pipeline_in, vidmt
from vidmt.errors import VidmtError
from vidmt.pipeline.upkeep.init import create_workspace
from vidmt.pipeline.upkeep.releases import RELEASES


def test_multi30k_is_found_in_its_folder(tmp_path, shared):
    said = vidmt("init", tmp_path, "--corpus", shared / "multi30k").stdout
    assert "put these files" not in said
    splits = pipeline_in(tmp_path).corpus.splits
    assert [len(splits[name]) for name in ("train", "dev", "test")] == [29_000, 1014, 1000]


def test_files_are_found_at_any_depth_and_the_absent_are_named(tmp_path):
    files = {"Info/test.info": "a.mkv\t1\t2", 'The "text"/test.en': "One", "中文/test.zh": "一"}
    for name, text in files.items():
        (file := tmp_path / "data" / name).parent.mkdir(parents=True)
        file.write_text(text)
    _, absent = create_workspace(tmp_path, "TopicVD", tmp_path / "data", "zh", "en")
    assert absent == [f"data/{s}.{end}" for s in ("train", "valid") for end in ("info", "zh", "en")]
    (sentence,) = pipeline_in(tmp_path, "corpus.train=", "corpus.dev=").corpus.sentences["test"]
    assert (sentence.source, sentence.target) == ("一", "One")


def test_vatex_is_downloaded_unless_it_is_there(tmp_path):
    (tmp_path / "vatex_training_v1.0.json").touch()
    file, absent = create_workspace(tmp_path / "new", data=tmp_path)
    corpus = tomllib.loads(file.read_text())["corpus"]
    assert (corpus["train"], absent) == (str(tmp_path / "vatex_training_v1.0.json"), [])
    assert corpus["test"].startswith("https://")


@pytest.mark.parametrize("name", [name for name in RELEASES if name != "vatex"])
def test_only_vatex_turns_to_the_web(tmp_path, name):
    _, absent = create_workspace(tmp_path, name)
    config = pipeline_in(tmp_path).config
    assert config.videos.sources == ["clips/"]
    assert [*config.corpus.splits] == ["train", "dev", "test"]
    assert absent


def test_a_file_of_ones_own_needs_its_languages(tmp_path):
    (own := tmp_path / "{mine}.json").write_text(json.dumps({"a.mp4": {"de": "Ja", "fr": "Oui"}}))
    with pytest.raises(VidmtError, match="name the languages"):
        create_workspace(tmp_path / "new", str(own))
    with pytest.raises(VidmtError, match="no such file or folder, and none of vatex, multi30k"):
        create_workspace(tmp_path / "new", "multi40k")
    assert not (tmp_path / "new").exists()
    create_workspace(tmp_path / "new", str(own), source="de", target="fr")
    assert pipeline_in(tmp_path / "new").corpus.sentences["train"][0].target == "Oui"
