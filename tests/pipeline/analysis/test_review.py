import csv
import json

import pytest

from tests.support.forks import command
from tests.support.report_attention import TINY
from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, pipeline_in, write_rows
from vidmt.errors import VidmtError
from vidmt.pipeline.analysis.review.sheets import write_sheet
from vidmt.pipeline.analysis.review.tally import sign_test, tally

HOSTILE = ["</script><script>document.title = 'pwned'</script>", "=1+1", "<img src=x> bin"]


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    clip_workspace(folder, "abcd")
    tests = [
        {"clip": c, "source": s, "target": "箱子" * n}
        for n, c in enumerate(["e", "f'\"<", "gone"], 1)
        for s in HOSTILE
    ]
    write_rows(folder / "test.jsonl", tests)
    for start, clip in enumerate([*"abcde", "f'\"<"]):
        clock_video(folder / f"clips/{clip}.mp4", 1, 37 * start)
    colours = "features.appearance.model=tests.support.mylab:Colours"
    steps = pipeline_in(folder, "corpus.test=test.jsonl", colours, *TINY)
    steps.fetch(), steps.extract()
    steps.experiment()
    return steps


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
        in command("review", "tally", tmp_path / "s.csv", "-C", steps.workspace.root).stdout
    )


def test_gu_et_als_twelve_to_six_is_not_significant():
    assert sign_test(12, 6) == pytest.approx(0.2379, abs=1e-4)
