"""Finding sentences and copying tables, in a report of imported features."""

import csv
import io
from base64 import b64decode
from pathlib import Path

import pytest
from sacrebleu import sentence_chrf
from selenium.webdriver import Keys

from tests.support.report_attention import TINY
from tests.support.report_page import alpha
from tests.support.workspaces import pipeline_in, word_workspace
from vidmt.pipeline.analysis.bootstrap import Estimate
from vidmt.pipeline.analysis.study.results import StudyRow, write_rows
from vidmt.pipeline.workspace import Workspace

FORMULA = "=SUM(1,2) & 5%_<i>"


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    folder = word_workspace(tmp_path_factory.mktemp("list"))
    # A few references that the video leads away from.
    lines = (folder / "test.jsonl").read_text().splitlines(keepends=True)
    swapped = [line.replace('"test1"', '"test2"').replace('"test3"', '"test4"') for line in lines]
    swapped = [line.replace('"test6"', '"test7"') for line in swapped]
    (folder / "test.jsonl").write_text("".join(swapped))
    bleu = Estimate(value=30, low=28.5, high=31.5)
    rows = [
        StudyRow(system=system, mask=mask, runs=[], sentences=60, bleu=bleu, seed_deviation=1.0)
        for system in (FORMULA, "_$x^$ 箱子 (base = /home/me/private/t5)")
        for mask in ("none", "noun")
    ]
    write_rows(Workspace.open(folder).study("grid"), rows)
    return pipeline_in(
        folder, "translator.streams=['motion', 'objects']", *TINY, "training.steps=70"
    )


@pytest.fixture(scope="module")
def index(pipeline):
    return Path(pipeline.experiment().report.report)


def all_ids(page):
    ids = page.texts(".id")
    while page.each("[data-turn='1']", "e.ariaDisabled")[0] == "false":
        ids += page.click("[data-turn='1']").texts(".id")
    return ids


def choose(page, name, value):
    radio, option = f"label:has([value={value}])", f"[name={name}] [value={value}]"
    return page.click(radio if name == "show" else option)


def controls(page):
    return page.run("return Object.fromEntries(new FormData(document.forms[0]))")


def test_imported_features_light_their_rows_and_have_no_pictures(index, page):
    page.open(index, sentence="test2&0", word=3)
    assert page.each(".chosen .strip", "e.childElementCount") == [3, 3]
    assert max(map(float, page.styles(".chosen .glow", "opacity"))) == 1
    assert page.texts("video, .stage") == []
    assert page.table("coverage")[0] == ["Split", "Clips", "Motion", "Objects"]
    assert [row[0] for row in page.table("causes")] == ["Cause", "Not imported"]
    page.check_layout("imported")


def test_filters_and_orders_agree_with_sacrebleu(pipeline, index, page):
    written, sentences = pipeline.translations(), pipeline.corpus.sentences["test"]
    own, wrong = written.all, written.wrong_video
    gains = {
        each.id: sentence_chrf(own[each.id], [each.target]).score
        - sentence_chrf(wrong[each.id], [each.target]).score
        for each in sentences
        if each.id in wrong
    }
    expected = {
        "changed": [key for key in gains if own[key] != wrong[key]],
        "better": [key for key, gain in gains.items() if gain > 0],
        "worse": [key for key, gain in gains.items() if gain < 0],
        "missing": [each.id for each in sentences if each.id not in gains],
    }
    choose(page.open(index), "against", "wrong_video")
    assert page.texts(".filters span") == ["60", *(str(len(ids)) for ids in expected.values())]
    for show, ids in expected.items():
        assert ids and all_ids(choose(page, "show", show)) == ids
    choose(page, "show", "all")
    for order, best in {"gain": max, "loss": min}.items():
        first = choose(page, "order", order).texts(".id")[0]
        assert gains[first] == pytest.approx(best(gains.values()), abs=0.1)


def test_the_words_that_differ_are_marked(index, page):
    page.open(index, show="changed", against="wrong_video")
    own, other = (
        "".join(page.texts(f".card:first-child {line} mark"))
        for line in (".translation", ".wrong_video")
    )
    assert {own.lstrip("红大旧"), other.lstrip("红大旧")} == {"箱子", "垃圾桶"}
    assert page.styles("mark", "backgroundColor")[0] != "rgba(0, 0, 0, 0)"
    for text, other, marked in [
        ("ein großer Hund läuft.", "ein Hund läuft!", ["großer", "."]),
        ("a b c d", "x b y y d", ["a", "c"]),
        ("the red old car", "the car", ["red old"]),
        ("the car", "the red old car", []),
        ("𠮷野家でeat", "吉野家でeats", ["𠮷", "eat"]),
        ("word", "", ["word"]),
    ]:
        script = "return differingRanges(...arguments).map(r => arguments[0].slice(...r))"
        assert page.run(script, text, other) == marked


def test_back_forward_and_reload_keep_the_controls_true_to_the_list(index, page):
    def view():
        return controls(page.settle()), page.texts(".count"), page.texts(".id"), page.address

    views = [page.open(index) and view()]
    page.find("[name=search]").send_keys("BIN")
    views.append(view())
    views.append(page.click("[data-turn='1']") and view())
    views.append(choose(page, "order", "loss") and view())
    views.append(choose(page, "show", "missing") and view())
    assert views[2][3] == {"search": "BIN", "page": "2"}
    page.browser.refresh()
    assert view() == views[-1]
    page.browser.get("about:blank")
    for earlier in reversed(views):
        page.browser.back()
        assert view() == earlier
    page.browser.forward()
    assert view() == views[1]


def test_a_link_finds_its_sentence_and_nonsense_in_it_is_passed_over(index, page):
    assert page.open(index, sentence="test19&1").texts(".chosen .id") == ["test19&1"]
    assert 0 <= page.rectangles(".chosen")[0]["top"] < 800
    page.open(index, show="constructor", order="<b>", page="99", against="x", word="-1")
    assert (page.texts(".count")[0], page.errors()) == ("51 to 60 of 60", [])
    assert page.open(index, search="no such words").texts(".count")[0] == "Nothing matches"


def test_the_keyboard_turns_pages_and_keeps_its_focus_at_the_end(index, page):
    assert page.open(index).press(Keys.RIGHT, Keys.RIGHT, Keys.LEFT).address == {"page": "2"}
    page.run("document.querySelector(\"[data-turn='1']\").focus()")
    assert page.press(*[Keys.ENTER] * 6).texts(".count")[0] == "51 to 60 of 60"
    assert page.texts(":focus") == ["Next →"]
    assert page.press("/", "big", Keys.LEFT).address == {"search": "big"}


def test_every_table_copies_as_csv_and_as_latex(index, page):
    def copied(table, number):
        page.click(f"#{table} [data-copy]", number).until(
            "document.body.innerText.includes('Copied')"
        )
        return page.browser.execute_async_script(
            "navigator.clipboard.readText().then(arguments[0])"
        )

    page.open(index)
    permissions = ["clipboardReadWrite", "clipboardSanitizedWrite"]
    page.browser.execute_cdp_cmd("Browser.grantPermissions", {"permissions": permissions})
    assert page.each(".table", "e.id") == ["scores", "coverage", "causes", "study-1"]
    assert len(page.texts("table")) == 4
    header, *scores = csv.reader(io.StringIO(copied("scores", 1)))
    shown = page.table("scores")
    assert header == shown[0] and shown[-1][0] == "Text-only twin"
    assert [float(row[4]) for row in scores] == [float(row[4]) for row in shown[1:]]

    assert FORMULA in [row[0] for row in page.table("study-1")]
    assert f"'{FORMULA}" in [row[0] for row in csv.reader(io.StringIO(copied("study-1", 1)))]
    latex = copied("study-1", 0)
    assert latex.startswith(r"\begin{tabular}") and r"\& 5\%\_\textless{}i\textgreater{}" in latex

    page.run("Object.defineProperty(navigator, 'clipboard', {})")
    page.click("#causes [data-copy]", 1)
    assert page.each("textarea:focus", "e.value")[0].startswith("Cause,Motion,Objects\n")


def test_a_wide_study_scrolls_under_an_arrow_and_names_no_folder(index, page):
    page.open(index).resize(390)
    assert page.texts("#study-1.continues")
    page.run("document.querySelector('#study-1 .scroll').scrollLeft = 9999")
    page.until("!document.querySelector('#study-1.continues')")
    plot = b64decode(page.each("#study-1 + .plots img", "e.src")[0].partition(",")[2]).decode()
    assert "_$x^$ 箱子 (base = …/t5)" in plot and "me/private" not in index.read_text()


def test_a_text_only_run_shows_its_attention_and_nothing_of_video(pipeline, index, page, tmp_path):
    twin = pipeline.workspace.runs.find().twin
    page.open(pipeline.report(twin.name, split="dev").report, sentence="dev1&0", word=1)
    assert page.texts("#verdict") == ["No verdict: this run reads no video."]
    assert [row[0] for row in page.table("scores")] == ["Condition", "All sentences"]
    assert max(map(alpha, page.styles(".chosen .token", "backgroundColor"))) == 0.6
    assert page.texts(".missing, .rival, mark, .viewer") == []
    assert page.styles(".filters", "display") == ["none"]
    page.check_layout("text-only")
    pipeline.report()
