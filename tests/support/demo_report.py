"""The demo's report in a browser. The suite runs the demo once, and that test calls this."""

from tests.support.report_attention import check_boxes, model_attention
from tests.support.report_page import reading
from tests.support.workspaces import pipeline_in

SENTENCE = "test-044&0"


def check_report_of_demo(folder):
    pipeline = pipeline_in(folder)
    attention = model_attention(pipeline, SENTENCE)
    with reading() as page:
        page.open(folder / "report/index.html", search=SENTENCE)
        (verdict,) = page.texts("#verdict")
        assert verdict.startswith("The video helped") and verdict.count("p < 0.001") == 2
        header, *_, twin = page.table("scores")
        assert twin[0] == "Text-only twin" and 40 < float(twin[header.index("chrF")]) < 80
        assert len(pipeline.workspace.runs.find().outcome.history) > 2
        assert page.each("#curves img", "e.alt") == ["Training loss", "BLEU on dev (greedy)"]

        for word, weights in enumerate(attention["objects"]):
            check_boxes(page.point(".word", word), weights.reshape(2, -1))

        page.open(folder / "report/index.html", show="missing", reason="missing: corrupt")
        assert page.texts(".count")[0] == "1 to 10 of 20"
        page.open(folder / "report/index.html", show="better").click(".word:has(mark)")
        assert page.texts(".chosen .stage .box.lit")
        page.check_layout("demo")
