"""Reading and writing subtitle files."""

import pysubs2
import pytest

from tests.support.films import ASS_HEADER, subtitle_text, write_subtitles
from vidmt.errors import VidmtError
from vidmt.pipeline.data.subtitles import cues as module
from vidmt.pipeline.data.subtitles.cues import are_subtitles, parse_subtitles, read_subtitles

CUES = [(1.5, 3, "One, two\nthree."), (4, 5.25, "42"), (3601, 3602, "It was\n1984")]
TEXTS = ["One, two three.", "42", "It was 1984"]

VTT = """WEBVTT - a title

STYLE
::cue { color: red }

intro
00:01.000 --> 00:02.000 line:0 align:start
<v Ann>Tom &amp; <00:01.200><c.loud>Jerry</c> <00:01.600>&lt;3

NOTE a remark
on two lines

the second cue
59:59.000 --> 01:00:01.000
<i><ruby>箱<rt>はこ</rt></ruby>を
開けて</i>

NOTE the end
"""


def parse(text):
    return parse_subtitles(text.splitlines(), "film")


@pytest.mark.parametrize("suffix", [".srt", ".vtt", ".ass"])
def test_cues_are_read_and_written_back_at_their_times(tmp_path, suffix):
    track = read_subtitles(write_subtitles(tmp_path / f"a{suffix}", CUES))
    assert [cue[:2] for cue in track.cues] == [cue[:2] for cue in CUES]
    assert [cue.text for cue in track.cues] == TEXTS
    written = track.with_texts(["a", "b", "c"])
    wanted = [(start, end, text) for (start, end, _), text in zip(CUES, "abc", strict=True)]
    assert written == subtitle_text(wanted, suffix)
    events = pysubs2.SSAFile.from_string(written, suffix[1:])
    assert [(e.start / 1000, e.end / 1000, e.text) for e in events] == wanted


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\n\n"),
        ("\n\n", "\n"),
        ("\n", " \t\n"),
        (" --> ", "->"),
        (",", "."),
        ("\n\n2\n", "\n\n"),
        ("\n\n3\n", "\n\n\ufeff1\n"),
        ("1\n00:00:01", "A title\n\n1\n0:00:01"),
        ("\n\n2\n", "\n\n7\n00:00:03,000 --> 00:00:04,000\n\n2\n"),
    ],
)
def test_an_untidy_file_gives_the_same_cues(old, new):
    cues = parse(subtitle_text(CUES).replace(old, new).replace("One. ", "One, ")).cues
    assert [cue[:3] for cue in cues] == [cue[:3] for cue in parse(subtitle_text(CUES)).cues]


def test_webvtts_notes_names_and_settings_are_no_text_and_stay():
    track = parse(VTT)
    assert track.cues == [(1, 2, "Tom & Jerry <3", 7), (3599, 3601, "箱を開けて", 14)]
    lines = VTT.splitlines()
    lines[7], lines[14:16] = "<v Ann>a &lt; b", ["<i>c</i>"]
    assert track.with_texts(["a < b", "c"]).splitlines() == lines


def test_substations_comments_and_drawings_are_no_cues_and_stay():
    text = ASS_HEADER + (
        "Comment: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,Check this\n"
        "Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9\n"
        "Dialogue: 1,0:00:01.00,0:00:02.00,Sign,Ann,0,0,0,,{\\pos(1,2)}Well,\\hyes{a remark}\n"
    )
    assert [cue.text for cue in parse(text).cues] == ["Well, yes"]
    assert parse(text).with_texts(["Ja"]) == text.replace("Well,\\hyes{a remark}", "Ja")


@pytest.mark.parametrize(
    ("suffix", "styled", "plain", "written"),
    [
        (".srt", "<i>a</i>\n<i>b</i>", "a b", "<i>X</i>"),
        (".srt", "<i>a</i> b <i>c</i>", "a b c", "X"),
        (
            ".srt",
            '{\\an8}<font color="red"><B>a</B></font>',
            "a",
            '{\\an8}<font color="red"><B>X</b></font>',
        ),
        (".srt", "1 < 2 and {3} > 2 &copy", "1 < 2 and {3} > 2 &copy", "X"),
        (".srt", "\u200e안녕\n하세요", "안녕 하세요", "X"),
        (".ass", "{\\an8\\i1}a{\\i0} b", "a b", "{\\an8}X"),
        (".ass", "{\\k20}a{\\k30}b", "ab", "X"),
        (".ass", "{\\i1}这是\nDVD{\\i0}", "这是DVD", "{\\i1}X"),
        (".ass", "{\\t(0,9,\\clip(1,2,3,4))\\b1}a", "a", "{\\t(0,9,\\clip(1,2,3,4))\\b1}X"),
    ],
)
def test_styling_is_dropped_and_that_of_a_whole_cue_is_put_back(suffix, styled, plain, written):
    track = parse(subtitle_text([(1, 2, styled)], suffix))
    assert track.cues[0].text == plain
    assert track.with_texts(["X"]) == subtitle_text([(1, 2, written)], suffix)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (subtitle_text(CUES).replace("00:00:04,000", "00:00:O4,000"), "line 7: cannot read the"),
        ("1\n00:00:01 --> 00:00:02\nHello", "line 2: cannot read the times"),
        (subtitle_text(CUES, ".ass").replace("0:00:04.00", "soon"), "line 12: expected the ten"),
        (subtitle_text([(1, 2, "word " * 500)]), "line 2: the cue is over the limit"),
        ("WEBVTT\n", "holds no subtitles"),
        ("{25}{50}Hello\n{75}{99}Bye", "does not read microdvd"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_and_never_taken_for_sentences(text, cause):
    assert are_subtitles(text.splitlines())
    with pytest.raises(VidmtError, match=f"^film.*{cause}"):
        parse(text)


def test_too_many_cues_are_refused(monkeypatch):
    monkeypatch.setattr(module, "MAX_CUES", 2)
    with pytest.raises(VidmtError, match="limit of 2 cues"):
        parse(subtitle_text(CUES))


def test_sentences_that_mention_times_are_no_subtitles():
    assert not are_subtitles(["1", "10:30 - 11:30", "Dialogue: yes, 1:23.4, no", "a --> b", "{}"])
    assert not are_subtitles(["A sentence."] * 50 + ["00:00:01,000 --> 00:00:02,000"])
