"""Opening and searching a report of 30,000 sentences in Chromium, and drawing a clip for it."""

from functools import partial

import numpy as np
from pydantic_core import to_json

from benchmarks.measure import Row, alternately, seconds
from reference import browser as browsers
from reference.clips import REAL, drawn_clip
from reference.systems import corpus, system
from vidmt.pipeline.analysis.comparison import Comparison
from vidmt.pipeline.analysis.report.clips import ClipDetails, WrittenClips
from vidmt.pipeline.analysis.report.folder import ClipFolder
from vidmt.pipeline.analysis.report.page import Page, render
from vidmt.pipeline.analysis.report.previews import PreviewFiles
from vidmt.pipeline.analysis.report.rows import sentence_rows
from vidmt.pipeline.data.video.decode import decode
from vidmt.pipeline.data.video.preview import preview
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.records import Segment
from vidmt.storage.files import write_bytes

SOURCE = "A man in a red shirt is lifting a heavy bin onto the back of a truck while others watch."
TIMES = [second + 0.5 for second in range(10)]
UNTIL_DRAWN = """
const done = arguments[0], began = window.began ?? 0;
const look = () => requestAnimationFrame(() =>
  document.getElementById("cards").ariaBusy === "false" ? done(performance.now() - began) : look());
look();
"""


def write_report(folder, clips, shown):
    """Simulated translations by four systems. Each clip has its own script, and the same video."""
    random, files = np.random.default_rng(0), ClipFolder(folder)
    sentences = [each._replace(source=SOURCE) for each in corpus(random, clips)]
    write_bytes(files.path / "a.jpg", shown.sheet), write_bytes(files.path / "a.mp4", shown.video)
    details = to_json(ClipDetails({}, PreviewFiles(shown.times, "a.jpg", "a.mp4"), [])).decode()
    scripts = {each.clip: f"{each.clip}.js" for each in sentences}
    for name in scripts.values():
        (files.path / name).write_text(f"clipLoaded({details});")
    rivals = {n: system(random, sentences) for n in ("withheld_video", "wrong_video", "text_only")}
    page = Page(
        verdict="No verdict: these are simulated.",
        rows=[*sentence_rows(sentences, system(random, sentences), rivals, scripts, {})],
        written=WrittenClips(scripts, [], final=True),
        subject="simulated",
        coverage=[["Clips"], [clips]],
        scores=[["Sentences"], [len(sentences)]],
        video=Comparison(sentences=len(sentences), clips=clips, verdict=""),
    )
    write_bytes(folder / "index.html", render("benchmark", page, {}).encode())
    return (folder / "index.html").as_uri()


def measure(bench):
    real = bench.shared and [bench.shared / "clips" / name for name in REAL]
    clips = [Segment(str(file)) for file in real or [drawn_clip(bench.folder / "drawn.mp4")]]
    yield Row(
        f"The report's video and frames of a {'real' if real else 'drawn'} 10 s clip on one core, "
        "against decoding the frames alone",
        "s",
        *alternately(
            bench.repeats,
            lambda: seconds(lambda: [preview(each, TIMES) for each in clips]) / len(clips),
            lambda: (
                seconds(lambda: [[*decode(each, [Sampling(1)])] for each in clips]) / len(clips)
            ),
        ),
    )
    if not browsers.installed():
        return
    shown = preview(clips[0], TIMES)
    large, small = (write_report(bench.folder / str(n), n, shown) for n in (6000, 60))
    with browsers.chromium() as browser:

        def opening(url):
            browser.get("about:blank"), browser.get(url)
            return browser.execute_async_script(UNTIL_DRAWN) / 1000

        def searching(url):
            opening(url)
            browser.execute_script("window.began = performance.now()")
            browser.find_element("name", "search").send_keys("7")
            return browser.execute_async_script(UNTIL_DRAWN) / 1000

        for work, act, address, target in [
            ("Opening a report of", opening, "", "2"),
            (
                "Opening a link with a search and an order in",
                opening,
                "#search=bin&order=gain",
                "2",
            ),
            ("The first key of a search in", searching, "", ""),
        ]:
            turns = (partial(act, url + address) for url in (large, small))
            times = alternately(bench.repeats, *turns)
            yield Row(f"{work} 30,000 simulated sentences, against 300", "s", *times, target)
