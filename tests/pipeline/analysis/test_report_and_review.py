import csv
import json
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select

from tests.conftest import need
from tests.support import browser as browsers
from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, pipeline_in, vidmt, write_rows
from vidmt.errors import VidmtError
from vidmt.pipeline.analysis.review.sheets import write_sheet
from vidmt.pipeline.analysis.review.tally import sign_test, tally

HOSTILE = ["</script><script>document.title = 'pwned'</script>", "=1+1", "<img src=x> bin"]
OBJECTS = [
    "features.objects.weights=random",
    "features.objects.size=64",
    "features.objects.boxes=4",
]


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    clip_workspace(folder, "abcd")
    tests = [
        {"clip": c, "source": s, "target": "箱子" * n}
        for n, c in enumerate(["e", "f'\"<", "gone"], 1)
        for s in HOSTILE
    ]
    write_rows(folder / "test.jsonl", tests)
    for start, clip in enumerate([*"abcde", "f'\"<"]):
        clock_video(folder / f"clips/{clip}.mp4", 3, 37 * start)
    streams = "translator.streams=['appearance', 'objects']"
    steps = pipeline_in(folder, "corpus.test=test.jsonl", streams, *OBJECTS)
    steps.fetch(), steps.extract()
    steps.experiment()
    return steps


@pytest.fixture(scope="module")
def browser():
    need(browsers.installed(), "Chromium and its driver")
    with browsers.chromium() as running:
        yield running


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def test_the_page_opens_offline_and_captions_stay_text(steps, browser):
    browser.get("file://" + steps.report().report)
    assert browser.find_element(By.ID, "verdict").text.startswith("No verdict")
    assert texts(browser, "dd.source") == HOSTILE * 3
    assert "pwned" not in browser.title
    assert "1 not found" in browser.find_element(By.TAG_NAME, "body").text
    browser.find_element(By.CSS_SELECTOR, ".word")
    browser.find_element(By.ID, "search").send_keys("GONE")
    assert texts(browser, "#count") == ["1 to 3 of 3"]
    assert browser.get_log("browser") == []


def test_pointing_at_a_word_lights_up_boxes_frames_and_streams(steps, browser):
    def lit(kind):
        glowing = "filter(e => +e.style.getPropertyValue('--weight')).length"
        return browser.execute_script(f"return [...document.querySelectorAll('{kind}')].{glowing}")

    browser.get("file://" + steps.report().report)
    word = browser.find_element(By.CSS_SELECTOR, ".card:first-child .word")
    assert not lit("*")
    ActionChains(browser).scroll_to_element(word).move_to_element(word).perform()
    assert lit(".stream") == lit(".tile") == 3
    assert lit(".box")
    assert lit(".token")


def test_pointing_at_a_word_lights_up_the_patches_of_a_grid(tmp_path, browser):
    grid = ["features.appearance.grid=2", "features.appearance.frames=2", "study.twin=false"]
    steps = clip_workspace(tmp_path, "abc", *grid)
    for start, clip in enumerate("abc"):
        clock_video(tmp_path / f"clips/{clip}.mp4", 3, 37 * start)
    steps.fetch(), steps.extract(), steps.experiment()
    browser.get("file://" + steps.report().report)
    word = browser.find_element(By.CSS_SELECTOR, ".card:first-child .word")
    assert ".jpg" in browser.find_element(By.CSS_SELECTOR, ".tile").get_attribute("style")
    ActionChains(browser).scroll_to_element(word).move_to_element(word).perform()
    weights = browser.execute_script(
        "return [...document.querySelectorAll('.card:first-child .patch')]"
        ".map(e => +e.style.getPropertyValue('--weight'))"
    )
    assert len(weights) == 2 * 4
    assert any(weights[1:4] + weights[5:])
    assert browser.get_log("browser") == []


def test_a_long_list_is_paged_and_sorts_by_change(steps, browser):
    index = Path(steps.report().report)
    page = index.with_name("long.html")
    before, rest = index.read_text().split('application/json">')
    data, after = rest.split("</script>", 1)
    row = json.loads(data)[1]
    rows = [row | {"source": f"number {n}", "change": n == 9999} for n in range(15_000)]
    page.write_text(f'{before}application/json">{json.dumps(rows)}</script>{after}')
    browser.get(page.as_uri())
    Select(browser.find_element(By.ID, "order")).select_by_value("change")
    sources = texts(browser, "dd.source")
    assert (sources[0], len(sources)) == ("number 9999", 20)


def test_features_alone_give_frames_and_boxes(tmp_path, browser):
    files = pipeline_in(tmp_path, *OBJECTS)
    files.extract(["objects"], [str(clock_video(tmp_path / "a.mp4", 3))])
    browser.get("file://" + vidmt("report", "-C", tmp_path).stdout.split("Report: ")[1].strip())
    assert ".jpg" in browser.find_element(By.CSS_SELECTOR, ".tile").get_attribute("style")
    assert len(texts(browser, ".box")) == 3 * 4
    assert files.workspace.store(files.workspace.recipe("objects").name).label_names[1] == "person"


def sheet(steps, file, kind):
    write_sheet(steps.inputs, file, kind, 50, [])
    with file.open(encoding="utf-8-sig", newline="") as text:
        return list(csv.reader(text))


def save_as_a_spreadsheet(file, header, rows):
    with file.open("w", encoding="utf-8-sig", newline="") as text:
        csv.writer(text, delimiter=";").writerows(
            [["My review"], [], [*map(str.upper, header)], *rows[::-1], [""] * 7]
        )


def test_an_ab_sheet_is_blind_and_tallies_to_the_right_systems(steps, tmp_path):
    header, *rows = sheet(steps, tmp_path / "s.csv", "ab")
    run = steps.workspace.runs.find()
    assert run.name not in (tmp_path / "s.csv").read_text()
    assert {row[2] for row in rows} == {HOSTILE[0], "'=1+1", HOSTILE[2]}
    assert all(row[1].startswith("file:///") for row in rows)
    key = json.loads((steps.workspace.reviews / f"{rows[0][0].split('-')[1]}.json").read_text())
    sides = [key["items"][row[0]]["systems"].index(run.name) for row in rows]
    assert set(sides) == {0, 1}
    for row, side in zip(rows, sides, strict=True):
        assert row[3 + side] == steps.translations().all[key["items"][row[0]]["sentence"]]
        row[5] = ["a", " B"][side]
    rows[0][5], rows[1][5] = "Tie", ""
    save_as_a_spreadsheet(tmp_path / "s.csv", header, rows)
    assert tally(steps.workspace, tmp_path / "s.csv").model_dump() == {
        "kind": "ab",
        "items": 6,
        "answered": 5,
        "wins": {run.name: 4, run.twin.name: 0},
        "ties": 1,
        "p": 0.125,
    }
    with pytest.raises(VidmtError, match="already exists"):
        sheet(steps, tmp_path / "s.csv", "ab")
    rows[2][5] = "C"
    save_as_a_spreadsheet(tmp_path / "s.csv", header, rows)
    with pytest.raises(VidmtError, match=r"line 7: .*'C'"):
        tally(steps.workspace, tmp_path / "s.csv")


@pytest.mark.parametrize("kind", ["post-edit", "translate"])
def test_edits_are_counted_in_characters(steps, tmp_path, kind):
    header, *rows = sheet(steps, tmp_path / "s.csv", kind)
    assert all(bool(row[3]) == (kind == "post-edit") for row in rows)
    for row, edit in zip(rows, ["一个大箱子", "垃圾桶", "一个箱子", "", "", ""], strict=True):
        row[3:5] = "一个箱子", edit
    save_as_a_spreadsheet(tmp_path / "s.csv", header, rows)
    found = tally(steps.workspace, tmp_path / "s.csv")
    assert (found.edited, found.share_edited, found.translation_to_edit) == (2, 1 / 3, 2.5)
    assert (
        "2 were edited"
        in vidmt("review", "tally", tmp_path / "s.csv", "-C", steps.workspace.root).stdout
    )


def test_gu_et_als_twelve_to_six_is_not_significant():
    assert sign_test(12, 6) == pytest.approx(0.2379, abs=1e-4)
