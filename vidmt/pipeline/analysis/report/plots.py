"""The report's plots, as images that need no other file."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from vidmt.pipeline.analysis.study.results import StudyRow
from vidmt.storage.run_records import DevPoint


class Theme(NamedTuple):
    ink: str
    lines: list[str]


LIGHT = Theme("#3c4656", ["#2563eb", "#ea580c", "#059669", "#9333ea", "#dc2626", "#0891b2"])
DARK = Theme("#c3cad6", ["#7aa7ff", "#ff9a52", "#4cd6a0", "#c99bff", "#ff8080", "#4fd2e8"])


class Plot(NamedTuple):
    """An image for each theme, as a data URL."""

    title: str
    light: str
    dark: str


def learning_curves(histories: Mapping[str, list[DevPoint]]) -> list[Plot]:
    """Of a run, and dashed, of its twin."""

    def draw(measure: str, axes: Axes) -> None:
        axes.set_xlabel("Step")
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5], integer=True))
        for (name, history), line in zip(histories.items(), ("o-", "x--"), strict=False):
            values = [getattr(point, measure) for point in history]
            axes.plot([point.step for point in history], values, line, markersize=4, label=name)
        axes.set_xlim(left=0)

    titles = {"loss": "Training loss", "bleu": "BLEU on dev (greedy)"}
    return [_plot(title, partial(draw, key)) for key, title in titles.items() if histories]


def masking_plots(rows: list[StudyRow]) -> list[Plot]:
    """Solid with the video, dashed without; no plot unless the study masks something."""
    masks = list(dict.fromkeys(row.mask for row in rows))
    systems = list(dict.fromkeys(row.system for row in rows))

    def draw(axes: Axes) -> None:
        for number, system in enumerate(systems):
            own, colour = [row for row in rows if row.system == system], f"C{number}"
            shift = 0.3 * (number + 0.5) / len(systems) - 0.15
            places = [masks.index(row.mask) + shift for row in own]
            videos = [(row.video and row.video.bleu) or {} for row in own]
            scores = [v.get("right_video", row.bleu) for v, row in zip(videos, own, strict=True)]
            lows, highs = [each.low for each in scores], [each.high for each in scores]
            axes.vlines(places, lows, highs, colour, alpha=0.4)
            axes.plot(places, [each.value for each in scores], "o-", color=colour, label=system)
            if all("text_only" in video for video in videos):
                twins = [video["text_only"].value for video in videos]
                axes.plot(places, twins, "x--", color=colour, label=f"twin of {system}")
        names = [mask.replace("progressive:", "last ") for mask in masks]
        axes.set_xticks(range(len(masks)), names)
        axes.set(xlabel="Mask", xlim=(-0.5, len(masks) - 0.5))

    return [] if masks == ["none"] else [_plot("BLEU under each mask, with 95% intervals", draw)]


def _plot(title: str, draw: Callable[[Axes], None]) -> Plot:
    return Plot(title, *(_image(title, draw, theme) for theme in (LIGHT, DARK)))


def _image(title: str, draw: Callable[[Axes], None], theme: Theme) -> str:
    inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    style: dict[Any, Any] = dict.fromkeys((*inked, "grid.color"), theme.ink) | {
        "axes.prop_cycle": cycler(color=theme.lines),
        "font.size": 9,
        "svg.fonttype": "none",  # the browser has fonts for scripts that matplotlib lacks
        "text.parse_math": False,
        "text.usetex": False,
    }
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(layout="constrained")
        axes = figure.subplots()
        axes.set_title(title, loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.15)
        draw(axes)
        labels = [str(line.get_label()) for line in axes.lines]
        columns = 2 if max(map(len, labels)) < 35 else 1
        figure.legend(axes.lines, labels, loc="outside lower center", ncols=columns, frameon=False)
        figure.set_size_inches(5.2, 2.5 + 0.19 * len(labels) / columns)
        drawing = io.BytesIO()
        figure.savefig(drawing, format="svg", transparent=True, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
