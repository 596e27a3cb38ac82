"""The report's plots, as images that need no other file."""

import base64
import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vidmt.pipeline.analysis.study.results import StudyRow
from vidmt.storage.run_records import DevPoint

COLOURS = ["#2563eb", "#ea580c", "#059669", "#9333ea", "#dc2626", "#0891b2"]


def learning_curves(histories: dict[str, list[DevPoint]]) -> list[str]:
    plots = []
    for measure, title in {"loss": "Training loss", "bleu": "BLEU on dev (greedy)"}.items():
        figure, axes = _canvas("Step", title)
        for name, history in histories.items():
            axes.plot(
                *([getattr(point, key) for point in history] for key in ("step", measure)),
                "o-",
                markersize=3,
                label=name,
            )
        plots.append(_image(figure))
    return plots


def masking_plot(rows: list[StudyRow]) -> str | None:
    """Solid with the video, dashed without; None unless the study masks something."""
    masks = list(dict.fromkeys(row.mask for row in rows))
    if masks == ["none"]:
        return None
    figure, axes = _canvas("Mask", "BLEU, with 95% intervals")
    systems = list(dict.fromkeys(row.system for row in rows))
    for number, system in enumerate(systems):
        own, colour = (
            [row for row in rows if row.system == system],
            COLOURS[number % len(COLOURS)],
        )
        places = [masks.index(row.mask) + 0.3 * (number + 0.5) / len(systems) - 0.15 for row in own]
        videos = [(row.video and row.video.bleu) or {} for row in own]
        scores = [
            video.get("right_video", row.bleu) for video, row in zip(videos, own, strict=True)
        ]
        axes.vlines(places, [s.low for s in scores], [s.high for s in scores], colour, alpha=0.4)
        axes.plot(places, [s.value for s in scores], "o-", color=colour, label=system)
        if all("text_only" in video for video in videos):
            twins = [video["text_only"].value for video in videos]
            axes.plot(places, twins, "x--", color=colour, label=f"twin of {system}")
    axes.set_xticks(range(len(masks)), [mask.replace("progressive:", "last ") for mask in masks])
    axes.set_xlim(-0.5, len(masks) - 0.5)
    figure.set_figheight(3.2 + 0.18 * len(systems))  # for the legend
    return _image(figure)


def _canvas(across: str, title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.2, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=COLOURS)
    axes.set_xlabel(across)
    axes.set_title(title, loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    return figure, axes


def _image(figure: Figure) -> str:
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
