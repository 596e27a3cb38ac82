"""The names of a table's columns, its times, and rows that a stray character has damaged."""

import pytest

from tests.support.workspaces import pipeline_in, vidmt
from vidmt.errors import VidmtError
from vidmt.records import Clip, Sentence


def read(folder, content, *overrides, name="t.csv"):
    (folder / name).write_text(content)
    return pipeline_in(folder, f"corpus.test={name}", *overrides).corpus


@pytest.mark.parametrize(
    "header",
    [
        "clip,source,target,path,start_time,end_time",
        "youtube_id,en,zh,path,time_start,time_end",
        "clip,source,translation,path,start,end",
        "ID,English,Chinese,File name,Start (s),End (s)",
        "clipId,EN_sentence,ZH_sentence,videoPath,startTime,endTime",
    ],
)
def test_the_usual_names_are_read(tmp_path, header):
    corpus = read(tmp_path, f"{header}\na,One,一,film.mp4,1,2\nb,Two,二,film.mp4,3,4\n")
    assert corpus.clips["b"] == Clip("b", "test", 3, 4, "film.mp4")
    assert corpus.sentences["test"][1] == Sentence("b&0", "b", "Two", "二")


def test_our_own_name_wins_and_equal_names_are_refused(tmp_path):
    corpus = read(tmp_path, "id,clip,text,source,translation,target\n1,a,x,One,y,一\n")
    assert corpus.sentences["test"] == [Sentence("a&0", "a", "One", "一")]
    with pytest.raises(VidmtError, match=r"'clip' and 'clip_id' both .*corpus\.columns\.clip"):
        read(tmp_path, "clip,clip_id,source\nv,1,x\n")


def test_the_settings_name_columns_and_switch_them_off(tmp_path):
    table = "Szene,source,Satz,von,bis,file\na,web,One,1,2,notes.txt\n"
    names = "corpus.columns={clip='szene', source='Satz', start='von', end='bis', path=''}"
    corpus = read(tmp_path, table, names)
    assert corpus.clips == {"a": Clip("a", "test", 1, 2)}
    assert corpus.sentences["test"][0].source == "One"
    with pytest.raises(VidmtError, match=r"corpus\.columns\.url: no table has a column 'Link'"):
        read(tmp_path, table, names, "corpus.columns.url=Link")


def test_all_or_none_of_the_named_references_must_be_there(tmp_path):
    names = "corpus.columns.target=['A', 'B']"
    assert read(tmp_path, "clip,source\na,x\n", names).sentences["test"][0].target is None
    with pytest.raises(VidmtError, match="no table has a column 'A'"):
        read(tmp_path, "clip,source,B\na,x,y\n", names)


def test_json_lines_may_nest_the_pair_by_language(tmp_path):
    line = '{"id": 7, "translation": {"en": "One", "zh": "一"}}'
    sentences = read(tmp_path, line, name="t.jsonl").sentences["test"]
    assert sentences == [Sentence("7&0", "7", "One", "一")]


def test_a_gap_that_pandas_left_is_no_text(tmp_path):
    line = '{"clip": "a", "source": "One", "target": NaN, "start": NaN, "end": NaN}'
    assert read(tmp_path, line, name="t.jsonl").sentences["test"][0].target is None


def test_other_columns_are_named_once_and_never_refused(tmp_path):
    for split in ("train", "test"):
        rows = "".join(f"{split}{n},x,y,ok,CA,1\n" for n in range(3))
        (tmp_path / f"{split}.csv").write_text(f"clip,source,traget,status,state,part\n{rows}")
    (tmp_path / "vidmt.toml").write_text("[corpus]\ntrain = 'train.csv'\ntest = 'test.csv'")
    said = vidmt("fetch", "-C", tmp_path, status=1).stderr
    assert said.count("are not read: traget, status, state, part.") == 1


def test_clips_that_share_a_file_need_times(tmp_path):
    with pytest.raises(VidmtError, match="line 3: the clips a and b have no times"):
        read(tmp_path, "clip,source,path,in,out\na,x,f.mp4,1,2\nb,y,./f.mp4,3,4\n")
    assert len(read(tmp_path, "clip,source,path\na,x,f.mp4\na,y,f.mp4\n").clips) == 1


@pytest.mark.parametrize(
    ("text", "seconds"), [("00:00:01,500", 1.5), ("1:02:03.25", 3723.25), ("0,125", 0.125)]
)
def test_times_as_subtitles_write_them(tmp_path, text, seconds):
    assert read(tmp_path, f'clip,source,start,end\na,x,"{text}",9999\n').clips["a"].start == seconds


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('a,"Stop,停,\nb,Go,走,\nc,It is 5",五,\n', "line 2: a quotation mark .* 3 lines make one"),
        ('a,Go,走,\nb,"Stop,停,\nc,End,完,\n', "line 3: a quotation mark opens"),
        ('a,Go,走,n\nb,"Stop,停",n\nc,End,完,n\n', "line 3: a quotation mark .* two cells"),
        ("a,Go,走,\nb,One,two,一二,\nc,End,完,\n", "line 3: more cells"),
        ("a,Go,走\nb,One, two,一二\n", "line 3: a comma in a sentence"),
        ("a,One, two,一二,\n", "line 2: a comma in a sentence"),
    ],
)
def test_a_stray_quote_or_comma_is_named(tmp_path, rows, cause):
    with pytest.raises(VidmtError, match=cause):
        read(tmp_path, f"clip,source,target,notes\n{rows}")


def test_a_cell_may_hold_line_breaks_and_commas(tmp_path):
    corpus = read(tmp_path, 'clip,source,target\na,"Yes, sir,\nno, sir, no",是\nb,Go,走\n')
    assert [each.source for each in corpus.sentences["test"]] == ["Yes, sir,\nno, sir, no", "Go"]
