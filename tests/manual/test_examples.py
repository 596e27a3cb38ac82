"""Every command and code block of the manual, on a few clips and with tiny models."""

import csv
import gzip
import json
import shutil
import zipfile

import numpy as np
import pytest
import toml

import vidmt
from tests.conftest import need
from tests.support.bases import write_base
from tests.support.comet import write_comet_stand_in
from tests.support.compose import FILE as COMPOSE_FILE
from tests.support.encoders import save_encoder
from tests.support.films import write_subtitles
from tests.support.manual import add_settings, examples, following
from tests.support.paths import DOCS
from tests.support.services import NOWHERE
from tests.support.videos import clock_video
from tests.support.vlms import vlm_workspace
from tests.support.workspaces import write_rows
from vidmt.flows import private_server
from vidmt.models.translators.vlm.config import VlmConfig
from vidmt.pipeline.worker import Worker

# By test_flow.py, test_own_models.py, test_store.py and test_python_interface.py.
RUN_ELSEWHERE = {"walkthrough", "extending", "store", "python"}

SMALL = toml.loads(f"""
[videos]
sources = ["clips"]
mirror_url = "{NOWHERE}"
youtube_url = "{NOWHERE}/{{id}}"
[features]
appearance = {{ model = "tests.support.mylab:Colours" }}
motion = {{ model = "tests.support.mylab:Colours", size = 32 }}
objects = {{ model = "tests.support.mylab:Halves" }}
[translator]
size = "small"
width = 16
embedding = 16
feed_forward = 16
layers = 1
[training]
steps = 2
""")
TRAIN, DEV, TEST = [f"train{n}" for n in range(4)], ["dev"], ["G0mjFqytJt4_000152_000162", "test"]
SOURCE, TARGET = "A red bin.", "一个红箱子。"
CUES = [(1, 3, SOURCE), (5, 7, "The big bin.")]


@pytest.fixture(scope="module")
def prefect_server(tmp_path_factory):
    home = tmp_path_factory.mktemp("prefect")
    with Worker() as worker:
        yield worker.call(private_server.start, home, home / "lock", None, timeout=None)


@pytest.fixture(autouse=True)
def environment(prefect_server, hosts_contacted, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_server.api)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", prefect_server.login)
    yield
    assert hosts_contacted() <= {"127.0.0.1"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A workspace with the runs `first` and `second`, and the files that the pages name."""
    folder = tmp_path_factory.mktemp("manual")
    splits = {"train": TRAIN, "dev": DEV, "test": TEST}
    for split, clips in splits.items():
        rows = [{"clip": clip, "source": SOURCE, "target": TARGET} for clip in clips]
        write_rows(folder / f"{split}.jsonl", rows)
    for start, clip in enumerate(TRAIN + DEV + TEST):
        clock_video(folder / f"clips/{clip}.mp4", 10, start)
    for name, seconds in {"clip.mp4": 2, "a.mp4": 2, "film.mkv": 85, "films/one.mp4": 8}.items():
        clock_video(folder / name, seconds)
    write_subtitles(folder / "film.en.srt", CUES)
    add_settings(folder, SMALL | {"corpus": {split: f"{split}.jsonl" for split in splits}})
    pipeline = vidmt.Pipeline(folder)
    pipeline.fetch(), pipeline.extract()
    for seed, name in enumerate(["first", "second"], start=1):
        pipeline.with_settings({"training.seed": seed}).train(name)
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "workspace")


def write_lines(folder, files):
    for name, lines in files.items():
        content = "".join(f"{line}\n" for line in lines).encode()
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


def write_contrasts(folder, right, wrong):
    files = {"img.order": TEST, "src.en": [SOURCE] * 2}
    write_lines(folder, files | {"correct.de": [right, wrong], "incorrect.de": [wrong, right]})


def link_multi30k(folder, shared):
    (folder / "data").mkdir()
    (folder / "data/multi30k").symlink_to(shared / "multi30k")


def small_vatex(page, server):
    """Serves the captions of a few clips, which are at hand. Returns their ids."""
    clips = [f"{letter * 11}_000010_000020" for letter in "abcdef"]
    corpus = {}
    for split, part in {"train": clips[:4], "test": clips[4:]}.items():
        captions = [{"videoID": c, "enCap": [SOURCE] * 10, "chCap": [TARGET] * 10} for c in part]
        server.files[f"{split}.json"] = json.dumps(captions).encode()
        corpus[split] = f"{server.url}/{split}.json"
    for start, clip in enumerate(clips):
        clock_video(page.folder / f"vatex/clips/{clip}.mp4", 10, start)
    page.after["init"] = lambda: add_settings(page.folder / "vatex", SMALL | {"corpus": corpus})
    return clips


def runs(folder):
    return sorted(each.run.rpartition("-")[0] for each in vidmt.Pipeline(folder).runs())


def test_every_page_with_examples_has_a_test():
    pages = {page.stem for page in DOCS.glob("*.md") if examples(page)} - RUN_ELSEWHERE
    assert [page for page in pages if f"test_{page}" not in globals()] == []


def test_readme(folder, server, shared):
    link_multi30k(folder, shared)
    (folder / "out").mkdir()
    add_settings(folder / "out", {"features": SMALL["features"]})
    with following("../README.md", folder) as page:
        small_vatex(page, server)
        page.run(3)
    assert (folder / "vatex/report/index.html").exists()
    assert len(vidmt.Pipeline(folder / "m30k").corpus.sentences["test"]) == 1000
    assert [*vidmt.open_features(folder / "out", "motion")] == ["one"]
    assert (folder / "film.ja.srt").read_text().count("-->") == len(CUES)


def test_vatex(tmp_path, server):
    with following("vatex.md", tmp_path) as page:
        clips = small_vatex(page, server)
        page.run()
        page.folder = tmp_path / "vatex"
        with zipfile.ZipFile(page.folder / "trainval.zip", "w") as archive:
            for clip in clips:
                with archive.open(f"val/{clip}.npy", "w") as member:
                    np.save(member, np.ones((1, 4, 1024)))
        page.run(3)
    assert runs(page.folder) == ["spatial-han-motion", "spatial-han-text"]
    submission = json.loads((page.folder / "submission.json").read_text())
    assert [*submission] == [f"{clip}&{n}" for clip in clips[4:] for n in range(5)]


def test_corpus(tmp_path, shared):
    def first(split, *overrides):
        return vidmt.Pipeline(tmp_path, overrides).corpus.sentences[split][0]

    link_multi30k(tmp_path, shared)
    clock_video(tmp_path / "films/one.mp4", 1)
    table = ["clip,source,target", "a,A bin.,Eine Kiste.", "b,A bin.,Ein Eimer."]
    test = {"test.ids": "c", "test.en.gz": [SOURCE], "test.de": ["Kiste"], "test.de2": ["Eimer"]}
    write_lines(tmp_path, {"train.csv": table} | test)
    with following("corpus.md", tmp_path) as page:
        page.run()
        assert [*first("test").references] == ["Kiste", "Eimer"]
        page.run()
        assert vidmt.Pipeline(tmp_path / "mine").config.corpus.target == "ja"

        (tmp_path / "visa").mkdir()
        (tmp_path / "visa/test.json").write_text(page.take()[1])
        visa = {"source": "ja", "target": "en", "test": "test.json"}
        add_settings(tmp_path / "visa", {"corpus": visa})
        assert vidmt.Pipeline(tmp_path / "visa").corpus.sentences["test"][0].target == "Let go!"

        page.run()
        rows = ["clip,Satz,target,von,bis,path", "a,One.,Eins.,1,2,x", "b,Two.,Zwei.,3,4,x"]
        write_lines(tmp_path, {"train.csv": rows})
        assert {first("train").source, first("dev").source} == {"One.", "Two."}

        (tmp_path / "scene.csv").write_text(page.take()[1])
        (tmp_path / "vidmt.toml").write_text('[corpus]\ntarget = "de"\ntest = "scene.csv"')
        assert vidmt.Pipeline(tmp_path).corpus.clips["scene-1"].start == 12

        write_contrasts(tmp_path, "Kiste", "Eimer")
        page.run()
        assert first("commute").target == "Kiste"


def test_subtitles(folder, tmp_path):
    for film in ("films/Night Train", "films/season 1/e01", "held-out films/Day Boat"):
        clock_video(tmp_path / f"{film}.mkv", 8)
        write_subtitles(tmp_path / f"{film}.en.srt", CUES)
        write_subtitles(tmp_path / f"{film}.ja.ass", [(*cue[:2], "はこです") for cue in CUES])
    with following("subtitles.md", tmp_path) as page:
        page.run()
        assert len(vidmt.Pipeline(tmp_path).corpus.sentences["test"]) == len(CUES)
        page.folder, page.replace = folder, {'"workspace"': '"."'}
        page.run(2)
    assert page.names["text"] == (folder / "film.ja.srt").read_text()


def test_features(folder):
    (folder / "out").mkdir()
    detector = {"weights": "random", "size": 64, "proposals": 8, "boxes": 2}
    add_settings(folder / "out", {"features": {"objects": detector}})
    with following("features.md", folder) as page:
        page.replace = {
            "google/siglip-base-patch16-224": save_encoder(folder / "siglip", "siglip"),
            "MCG-NJU/videomae-base": save_encoder(folder / "videomae", "videomae"),
            "objects-7c1d0e9b2a": vidmt.open_features(folder, "objects").folder.name,
            "grid = 4": "grid = 2",
        }
        page.run(2)
        assert page.names["clip"].values.shape == (2, 2, 1024)

        settings = (folder / "vidmt.toml").read_text()
        (folder / "vidmt.toml").write_text(settings.replace("size = 32", ""))
        page.run(2)
        vidmt.Pipeline(folder).extract()
        assert vidmt.open_features(folder, "appearance")["dev"].values.shape[:2] == (10, 4)

        add_settings(folder, {"features": {"objects": {"model": "imported"}}})
        (folder / "boxes").mkdir()
        np.save(folder / "boxes/dev.npy", np.ones((2, 3, 4)))
        page.run(2)
    assert [*vidmt.open_features(folder, "objects")] == ["dev"]
    assert np.load(folder / "out/dev.npz")["boxes"].shape == (10, 2, 4)
    assert len(np.load(folder / "train.npy")) == len(np.load(folder / "train.npz")["clips"]) == 4


def test_models(folder):
    files = {"lines.txt": [SOURCE] * 2, "ids.txt": TEST}
    write_lines(folder, files | dict.fromkeys(["hypotheses.txt", "references.txt"], (TARGET,)))
    with following("models.md", folder) as page:
        page.run()
        assert len(runs(folder)) == 3
        assert "100.00" in page.run()
    assert (folder / "film.zh.srt").read_text().count("-->") == len(CUES)


def test_pretrained(folder):
    with following("pretrained.md", folder) as page:
        page.replace = {"google-t5/t5-small": write_base(folder / "t5", "t5"), '"de"': '"zh"'}
        page.run(2)
    assert runs(folder)[:4] == ["pretrained-appearance"] * 2 + ["pretrained-text"] * 2


def test_vlm(tmp_path):
    vlm_workspace(tmp_path)
    clock_video(tmp_path / "clip.mp4", 1)
    with following("vlm.md", tmp_path) as page:
        page.run(2)
        assert (tmp_path / "report/index.html").exists()
        page.run()
    prompt = toml.load(tmp_path / "vidmt.toml")["translator"]["prompt"]
    assert prompt == VlmConfig.model_fields["prompt"].default


def test_studies(folder):
    def choose_a():
        with (folder / "sheet.csv").open(encoding="utf-8-sig") as sheet:
            header, *rows = csv.reader(sheet)
        with (folder / "sheet.csv").open("w") as sheet:
            csv.writer(sheet).writerows([header, *([*row[:-2], "A", ""] for row in rows)])

    with following("studies.md", folder) as page:
        page.replace = {"[0, 1, 2]": "[0]", "[0.003, 0.01]": "[0.003]"}
        page.after["review"] = choose_a
        page.run(2)
        assert len([*folder.glob("studies/*/*.tex")]) == 2
        vidmt.Pipeline(folder).experiment()
        assert "2 of 2 items are answered" in page.run()


def test_comparing(folder):
    pipeline = vidmt.Pipeline(folder)
    for seed, name in enumerate(["baseline", "mine"], start=1):
        pipeline.with_settings({"training.seed": seed}).train(name)
    texts = ["published", "mine", "baseline", "reference1", "reference2"]
    files = {f"{name}.txt": [TARGET] * 2 for name in texts}
    write_lines(folder, files | {"clips.txt": TEST, "source.txt": [SOURCE] * 2})
    write_contrasts(folder, TARGET, "一个箱子。")
    calls = write_comet_stand_in(folder / "comet-env/bin/comet-score")
    with following("comparing.md", folder) as page:
        page.run(3)
        assert vidmt.Pipeline(folder).evaluate(split="commute").all.contrastive
        page.run()
    assert r"\begin{tabular}" in (folder / "table.tex").read_text()
    assert len(calls.read_text().split()) == 3


def test_report(folder):
    with following("report.md", folder) as page:
        page.replace = {"NAME": "first"}
        assert page.run().count("index.html") == 2


def test_api(folder, tmp_path):
    shutil.copy(folder / "clip.mp4", tmp_path)
    with following("api.md", tmp_path) as page:
        page.replace = {"steps=500": "steps=3"}
        page.run(2)
    assert len(runs(folder)) == 3


def test_clusters(folder, monkeypatch):
    monkeypatch.setenv("SCRATCH", str(folder))
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "7")
    with following("clusters.md", folder) as page:
        page.replace = {"do sbatch": "do bash"}
        page.run()
        (folder / "run.sbatch").write_text(page.take()[1])
        page.run()
        assert len(runs(folder)) == 4  # the later jobs had nothing to do
        page.run()
    assert vidmt.Pipeline(folder).evaluate("seed7").all.sentences == len(TEST)


def test_deployment(folder, prefect_server):
    need(shutil.which("docker-compose"), "docker-compose")
    shutil.copy(COMPOSE_FILE, folder)
    with following("deployment.md", folder) as page:
        page.replace = {
            "http://127.0.0.1:4200/api": prefect_server.api,
            "docker compose": "docker-compose",
            "up --detach": "config",  # there is no Docker engine here
        }
        assert "vidmt-gpu" in page.run(4)
        assert f"source: {folder}/vatex" in page.run()
        page.run()


def test_benchmarks(folder, shared):
    link_multi30k(folder, shared)
    with following("benchmarks.md", folder) as page:
        page.replace = {
            "DIR": "data/multi30k",
            "google-t5/t5-small": write_base(folder / "t5", "t5"),
            "training.steps=400": "training.steps=2",
            "-C m30k": "-C .",
        }
        page.run(2)
    assert runs(folder)[0].startswith("pretrained-appearance")
