"""The field's corpora, in the layouts in which they are released."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.videos import clock_video
from tests.support.workspaces import pipeline_in
from vidmt import text_files
from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.json_files import line_of
from vidmt.records import Clip, Sentence

JAPANESE = ("corpus.source=ja", "corpus.target=en")
LINES = "corpus.test={clips='ids', source='en', target='zh'}"
VISA = {
    "polysemy_8_9.mp4": {"ja": "放して", "en": 'Let "go", [now]!'},
    "test": {"en": "Wait.", "ja": "待って"},
}


def read(folder, files, *overrides):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return pipeline_in(folder, *overrides).corpus


def lines_of(file):
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    return [line.strip() for line in content.decode().removesuffix("\n").split("\n")]


@pytest.mark.parametrize("form", ["raw", "tok"])
def test_multi30k_and_commute_load_untouched(tmp_path, shared, form):
    names = {"train": "train", "dev": "val", "test": "test_2016_flickr"}
    files = {
        split: {"clips": f"multi30k/{name}.txt"}
        | {"source": f"multi30k/{form}/{name}.en.gz", "target": f"multi30k/{form}/{name}.de.gz"}
        for split, name in names.items()
    }
    files["sets.commute"] = {"clips": "commute/img.order", "source": "commute/src.en"}
    files["sets.commute"] |= {"target": "commute/correct.de", "contrast": "commute/incorrect.de"}
    settings = [f"corpus.{s}.{key}={shared / f}" for s in files for key, f in files[s].items()]
    corpus = pipeline_in(tmp_path, "corpus.target=de", *settings).corpus
    for split, given_files in files.items():
        sentences = corpus.sentences[split.removeprefix("sets.")]
        for key, file in given_files.items():
            found = [getattr(each, key.removesuffix("s")) for each in sentences]
            assert found == lines_of(shared / file)
    assert not any(corpus.overlap.values())


def test_visa_is_read_in_either_direction(tmp_path):
    corpus = read(tmp_path, {"v.json": VISA}, "corpus.test=v.json", *JAPANESE)
    assert corpus.sentences["test"] == [
        Sentence(f"{clip}&0", clip, each["ja"], each["en"]) for clip, each in VISA.items()
    ]
    backwards = read(tmp_path, {}, "corpus.test=v.json", "corpus.target=ja")
    assert backwards.sentences["test"][1][2:4] == ("Wait.", "待って")


def test_eva_gives_each_split_its_part(tmp_path):
    parts = {"test": "c", "train": "a", "val": "b", "hard": "d"}
    eva = {part: {f"{clip}.mp4": {"ja": "あ", "en": clip}} for part, clip in parts.items()}
    splits = ["train", "dev", "test", "sets.hard", "sets.again"]
    corpus = read(tmp_path, {"e.json": eva}, *(f"corpus.{s}=e.json" for s in splits), *JAPANESE)
    assert [[s.target for s in each] for each in corpus.sentences.values()] == [*map(list, "abcdc")]
    del eva["val"]
    with pytest.raises(VidmtError, match="has no part 'dev', only test, train, hard"):
        read(tmp_path, {"e.json": eva}, "corpus.dev=e.json", *JAPANESE)


def test_trifine_names_clips_within_videos_and_dev_takes_whole_videos(tmp_path):
    records = [
        {
            "video_id": f"-v{v}",
            "clip_id": n if v else float(n),
            "EN_sentence": f"{v} {n}",
            "ZH_sentence": "一",
        }
        for v in range(50)
        for n in range(4)
    ]
    sentences = read(tmp_path, {"t.json": records}, "corpus.train=t.json").sentences
    assert {each.clip: each.source for each in sentences["train"] + sentences["dev"]} == {
        f"-v{v}_{n}": f"{v} {n}" for v in range(50) for n in range(4)
    }
    assert len({each.source.split()[0] for each in sentences["dev"]}) == 2
    assert len(sentences["dev"]) == 8


def test_topicvd_gives_a_film_and_times_for_each_line(tmp_path):
    info = "".join(
        f"{folder}/第 1 集.mkv\t00:01:20,950\t00:01:23,270\t7\tNature\t0.71\r\n" for folder in "ab"
    )
    files = {"d/ids": "\ufeff" + info, "d/a/第 1 集.mkv": "", "en": "One\nTwo", "zh": "一\n二"}
    (tmp_path / "d").mkdir()
    corpus = read(tmp_path, files, LINES.replace("ids", "d/ids"))
    assert [*corpus.clips.values()] == [
        Clip("a_第 1 集_80.950-83.270", "test", 80.95, 83.27, "d/a/第 1 集.mkv"),
        Clip("b_第 1 集_80.950-83.270", "test", 80.95, 83.27, "b/第 1 集.mkv"),
    ]
    assert [each[2:4] for each in corpus.sentences["test"]] == [("One", "一"), ("Two", "二")]


def test_each_layout_finds_its_videos_in_the_sources(tmp_path):
    names = ["visa/polysemy_8_9.mp4", "v/v_3.mp4", "topic/dir/a film.mp4"]
    for name, seconds in zip(names, (1, 1, 6), strict=True):
        (tmp_path / "media" / name).parent.mkdir(parents=True)
        clock_video(tmp_path / "media" / name, seconds)
    files = {"ids": "dir/a film.mp4\t00:00:03,000\t00:00:04,000\t1", "en": "x", "zh": "一"}
    files["v.json"] = {"polysemy_8_9.mp4": {"en": "x"}}
    files["t.json"] = [{"video_id": "v", "clip_id": 3, "EN_sentence": "x"}]
    settings = ["corpus.sets={a='v.json', b='t.json'}", LINES, "corpus.context_seconds=3"]
    read(tmp_path, files, *settings)
    pipeline = pipeline_in(tmp_path, *settings, "videos.sources=['media']")
    pipeline.fetch()
    with pipeline.workspace.ledger() as ledger:
        found = {
            clip: (each.path, each.start, each.end) for clip, each in ledger.downloads().items()
        }
    assert found == {
        "polysemy_8_9.mp4": (f"media/{names[0]}", 0, None),
        "v_3": (f"media/{names[1]}", 0, None),
        "dir_a film_3.000-4.000": (f"media/{names[2]}", 2, 5),
    }


def test_a_signed_url_in_an_id_file_stays_out_of_the_id(tmp_path):
    url = "http://me:c4n4ry@127.0.0.1:9/a.mp4?X-Amz-Signature=c4n4ry"
    corpus = read(tmp_path, {"ids": f"{url}\t1\t2", "en": "One", "zh": "一"}, LINES)
    assert "c4n4ry" not in repr([corpus.clips, corpus.sentences])
    assert [*corpus.private_urls.values()] == [url]


def test_an_id_that_is_a_file_name_stays_and_finds_the_file_beside_it(tmp_path):
    ids = ["test_0.mp4", "test_1.mp4", "in/2.jpg", "notes.txt", "plain"]
    files = {"d/ids": "\n".join(ids), "en": "x\n" * 5, "zh": "一\n" * 5, "d/test_0.mp4": ""}
    files |= {"d/in/2.jpg": "", "d/notes.txt": "", "d/plain": ""}
    corpus = read(tmp_path, files, LINES.replace("ids", "d/ids"))
    assert [*corpus.clips] == ids
    found = [clip.location for clip in corpus.clips.values()]
    assert found == ["d/test_0.mp4", None, "d/in/2.jpg", None, None]
    assert corpus.ids_by_stem() == {"test_0": ids[0], "test_1": ids[1], "2": ids[2]}


def test_a_stem_that_two_clips_have_stands_for_neither(tmp_path):
    files = {"ids": "a.jpg\na.png\nb.jpg\nb", "en": "x\n" * 4, "zh": "一\n" * 4}
    assert read(tmp_path, files, LINES).ids_by_stem() == {}


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        (
            {"ids": "a\nb", "en": "x\ny", "1": "一\n\n", "2": "壹\n二", "no": "七\n八"},
            ["corpus.test={clips='ids', source='en', target=['1', '2'], contrast='no'}"],
        ),
        (
            {"t.csv": "clip,source,B,A,contrast\na,x,壹,一,七\nb,y,二,,八"},
            ["corpus.test=t.csv", "corpus.columns.target=['A', 'B']"],
        ),
        (
            {
                "t.json": {
                    "a": {"en": "x", "zh": ["一", "壹"], "contrast": "七"},
                    "b": {"en": "y", "zh": "二", "contrast": "八"},
                }
            },
            ["corpus.test=t.json"],
        ),
    ],
)
def test_several_references_and_a_contrast(tmp_path, files, settings):
    assert read(tmp_path, files, *settings).sentences["test"] == [
        Sentence("a&0", "a", "x", "一", ("壹",), "七"),
        Sentence("b&0", "b", "y", "二", (), "八"),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.CSV.GZ", "\ufeffclip,source\r\na,é\r\n"),
        ("t.jsonl.gz", '{"clip": "a", "source": "é"}'),
        ("t.json.gz", '{"a": {"en": "é"}}'),
    ],
)
def test_any_format_may_be_gzipped(tmp_path, name, text):
    corpus = read(tmp_path, {name: gzip.compress(text.encode())}, f"corpus.test={name}")
    assert corpus.sentences["test"] == [Sentence("a&0", "a", "é", None)]


def test_a_gzip_file_that_is_cut_or_too_large_is_refused(tmp_path, monkeypatch):
    packed = gzip.compress(b"clip,source\n" + b"a,b\n" * 1000)
    for content in (packed[:-9], b"clip,source\n"):
        with pytest.raises(VidmtError, match=r"t\.csv\.gz: not a whole gzip file"):
            read(tmp_path, {"t.csv.gz": content}, "corpus.test=t.csv.gz")
    monkeypatch.setattr(text_files, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(VidmtError, match="larger than the limit"):
        read(tmp_path, {"t.csv.gz": packed}, "corpus.test=t.csv.gz")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"zh": "一\n\n三"}, r"/zh, line 2: the translation is empty.*\(clip b\)"),
        ({"en": "\n\nz"}, r"/en, line 1: the source sentence is empty \(clip a, and 1 more"),
        ({"ids": "a\n\nc"}, "/ids, line 2: the clip id is empty"),
        ({"ids": "a\nb.mkv\t1\nc"}, "/ids, line 2: expected an id, a file name, or a path"),
        ({"ids": "a\nb.mkv;0:01,5;0:02\nc"}, "/ids, line 2: .* separated by tabs"),
        ({"ids": "a\nb\nc.mkv\t1\tsoon"}, "/ids, line 3: end is 'soon'"),
        ({"ids": "a\nb\nc.mkv\t2\t2"}, "/ids, line 3: .* an end after its start"),
    ],
)
def test_a_bad_line_is_named_in_its_own_file(tmp_path, files, cause):
    with pytest.raises(VidmtError, match=cause):
        read(tmp_path, {"ids": "a\nb\nc", "en": "x\ny\nz", "zh": "一\n二\n三"} | files, LINES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (VISA | {"c": {"ja": "あ"}}, r"line 10, record 3: the translation is empty.*\(clip c\)"),
        ({"val": VISA, "test": VISA | {"c": None}}, "line 21, record 3: expected 'c' to be a clip"),
        ({"a": {"de": "Ja"}}, "line 2, record 1: .* under 'ja'"),
        ('{"a": {"ja": "あ"}, "a": {"ja": "い"}}', "'a' is listed twice"),
        ([{"video_id": "v", "clip_id": "x", "ja": "あ"}], "line 2, .*corpus.columns.clip"),
        ([{"clip": "a", "ja": "あ"}, 7], "line 6, record 2: expected an object"),
        ("7", "expected a list of records"),
        ({}, "holds no sentences"),
    ],
)
def test_a_bad_record_is_named_with_its_line(tmp_path, content, cause):
    with pytest.raises(VidmtError, match=f"t.json.*{cause}"):
        read(tmp_path, {"t.json": content}, "corpus.test=t.json", *JAPANESE)


TEXT = st.text('"\\,:[]{} \na', max_size=5)
VALUES = st.recursive(
    TEXT | st.integers(), lambda v: st.lists(v) | st.dictionaries(TEXT, v), max_leaves=4
)


@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=4))
def test_a_records_line_is_found_whatever_the_others_hold(records):
    text = json.dumps(records, indent=1)
    starts = [n for n, line in enumerate(text.split("\n"), start=1) if line.startswith(' "')]
    assert [line_of(text, [at]) for at in range(len(records))] == starts


def test_a_corpus_that_loaded_before_keeps_its_digest(tmp_path):
    files = {"ids": "a.jpg\nb&3", "en": "x\ny", "zh": "一\n二", "a.jpg": ""}
    assert read(tmp_path, files, LINES).splits["test"].digest == "85a6b51ec89b5206"
