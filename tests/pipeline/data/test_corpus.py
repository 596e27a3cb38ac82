import json

import pytest

from tests.support.workspaces import pipeline_in, write_rows
from vidmt.errors import VidmtError
from vidmt.records import Clip, Sentence

CLEAN = 'clip,source,target,start,end\na,"One, two",一二,1.5,4\nb,Three,三,,\n'


def read(folder, name, content, *overrides):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return pipeline_in(folder, f"corpus.test={name}", *overrides).corpus


def test_vatex_gives_the_last_five_pairs_and_reads_its_ids(tmp_path):
    clip = "-a_cdefghij_000000_000010"
    record = {"videoID": clip, "enCap": [*"abcdefghij"], "chCap": [*"零一二三四五六七八九"]}
    corpus = read(tmp_path, "v.json", json.dumps([record]))
    assert corpus.clips == {clip: Clip(clip, "test", 0, 10, None, "-a_cdefghij")}
    assert corpus.sentences["test"] == [
        Sentence(f"{clip}&{n}", clip, *pair)
        for n, pair in enumerate(zip("fghij", "五六七八九", strict=True))
    ]
    backwards = read(
        tmp_path, "v.json", json.dumps([record]), "corpus.source=zh", "corpus.target=en"
    )
    assert backwards.sentences["test"][0][2:4] == ("五", "f")
    del record["chCap"]
    assert read(tmp_path, "v.json", json.dumps([record])).sentences["test"][0][2:4] == ("f", None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bom.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("semicolons.CSV", "Clip;SOURCE;Target;Start;End\na;One, two;一二;1,5;4\nb;Three;三;;\n"),
        ("title.csv", "My corpus,,,,\n\n" + CLEAN.replace("\nb", "\n,,,,\n\nb")),
        (
            "tabs.tsv",
            "clip\ten\tzh\tstart\tend\tnotes\na\tOne, two\t一二\t0:01.5\t4E+00\tx\nb\tThree\t三\n",
        ),
        (
            "lines.jsonl",
            '{"Clip": "a", "source": "One, two", "target": "一二", "start": 1.5, "end": 4}\n\n'
            '{"clip": "b", "source": "Three", "target": "三", "start": null}',
        ),
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(tmp_path, name, content):
    clean = read(tmp_path, "clean.csv", CLEAN)
    assert clean.clips["a"] == Clip("a", "test", 1.5, 4.0)
    assert read(tmp_path, name, content) == clean


def test_a_quotation_mark_in_plain_tsv_swallows_no_row(tmp_path):
    corpus = read(tmp_path, "q.tsv", 'clip\tsource\na\t"Stop, he says\nb\tIt is 5"\nc\tEnd\n')
    assert [each.source for each in corpus.sentences["test"]] == [
        '"Stop, he says',
        'It is 5"',
        "End",
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "key,words\n1,x\n", "no header row"),
        ("a.csv", "clip,source,target\na,One, two,一二\n", "line 2: more cells"),
        ("a.csv", "clip,source,target\na,x,y\nb,x,\n", "line 3: the translation is empty"),
        ("a.csv", "clip,source\na," + "x" * 2001, "line 2: .* over the limit"),
        ("a.csv", "clip,source\n#NAME?,x\n", "formula"),
        ("a.csv", "clip;source;start;end\na;x;1,234;9000\n", "start is '1,234'"),
        ("a.csv", "clip,source,start,end\na,x,,2\n", "needs a start"),
        ("a.csv", "clip,source,start,end\na,x,5,2\n", "after its start"),
        ("a.csv", "clip,source,start,end\na,x,1,2\na,y,3,4\n", "another video or time"),
        ("a.csv", "clip,source\na,é\n".encode("cp1252"), "not UTF-8"),
        ("a.csv", "clip,source\n", "no sentences"),
        ("a.json", '[{"videoID": "a"}]', "record 1: expected"),
        ("a.json", "[{", "not valid JSON"),
        ("a.xlsx", "", "ends in one of"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(VidmtError, match=f"{name}.*{cause}"):
        read(tmp_path, name, content)


def test_aligned_files_must_correspond(tmp_path):
    for name, text in {"ids": "a&0\na&1\n", "en": "x\u2028y\nz\n\n", "zh": "一\n二"}.items():
        (tmp_path / name).write_text(text)
    setting = "corpus.test={clips='ids', source='en', target='zh'}"
    assert pipeline_in(tmp_path, setting).corpus.sentences["test"] == [
        Sentence("a&0", "a", "x\u2028y", "一"),
        Sentence("a&1", "a", "z", "二"),
    ]
    (tmp_path / "zh").write_text("一\n")
    with pytest.raises(VidmtError, match="zh has 1"):
        _ = pipeline_in(tmp_path, setting).corpus


def test_dev_is_carved_out_whatever_the_order(tmp_path):
    rows = [{"clip": f"c{n // 3}", "source": "x", "target": "y"} for n in range(300)]
    chosen = []
    for ordered in (rows, rows[::-1]):
        write_rows(tmp_path / "t.jsonl", ordered)
        sentences = pipeline_in(tmp_path, "corpus.train=t.jsonl").corpus.sentences
        train, dev = ({each.clip for each in sentences[split]} for split in ("train", "dev"))
        assert (len(train), len(dev), len(sentences["dev"])) == (96, 4, 12)
        chosen.append(dev)
    assert chosen[0] == chosen[1]


def test_a_url_is_downloaded_once_and_only_whole(tmp_path, server):
    server.files["c.csv"], server.faults["c.csv"] = CLEAN.encode(), ["cut"]
    setting = f"corpus.test={server.url}/c.csv"
    with pytest.raises(VidmtError, match="could not download"):
        _ = pipeline_in(tmp_path, setting).corpus
    for _ in range(2):
        assert len(pipeline_in(tmp_path, setting).corpus.clips) == 2
    assert len(server.requests) == 2
