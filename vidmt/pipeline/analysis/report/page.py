"""What the page shows, and its HTML."""

from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_jsonable_python

from vidmt.models.extractors.crop import Crop
from vidmt.pipeline.analysis.comparison import Comparison
from vidmt.pipeline.analysis.report.clips import WrittenClips
from vidmt.pipeline.analysis.report.plots import Plot, masking_plots
from vidmt.pipeline.analysis.report.privacy import without_folders
from vidmt.pipeline.analysis.report.rows import Row
from vidmt.pipeline.analysis.report.scores import CONDITIONS
from vidmt.pipeline.analysis.study.results import StudyRow
from vidmt.pipeline.analysis.study.tables import tabulate
from vidmt.pipeline.analysis.tables import Table, as_csv, as_latex, text_of
from vidmt.pipeline.data.video.preview import SHEET_COLUMNS


@dataclass(frozen=True)
class Grid:
    """The patches of the appearance stream."""

    side: int
    crop: Crop | None


@dataclass(frozen=True)
class Page:
    verdict: str
    rows: list[Row]
    written: WrittenClips
    subject: str | None = None  # the run and the split; None before any training
    facts: list[str] = field(default_factory=list)
    coverage: Table | None = None
    causes: Table | None = None
    scores: Table | None = None
    signature: str | None = None
    video: Comparison | None = None
    curves: list[Plot] = field(default_factory=list)
    grid: Grid | None = None


def render(title: str, page: Page, studies: dict[str, list[StudyRow]]) -> str:
    loader = PackageLoader(__package__, "assets")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {"cell": text_of, "latex": as_latex, "csv": as_csv}
    public = {
        name: [row.model_copy(update={"system": without_folders(row.system)}) for row in rows]
        for name, rows in studies.items()
    }
    present = {name for row in page.rows for name in row.rivals}
    data = {
        "rows": page.rows,
        "rivals": {key: name for key, name in CONDITIONS.items() if key in present},
        "grid": page.grid,
        "sheetColumns": SHEET_COLUMNS,
    }
    return environment.get_template("page.html").render(
        title=title,
        page=page,
        studies={name: (tabulate(rows), masking_plots(rows)) for name, rows in public.items()},
        data=to_jsonable_python(data),
        asset=lambda name: Markup(loader.get_source(environment, name)[0]),
    )
