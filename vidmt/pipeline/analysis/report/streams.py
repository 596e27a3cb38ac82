"""The rows of a clip's features that a model reads: their times, boxes and patches."""

from dataclasses import dataclass

import numpy as np

from vidmt.pipeline.translation.batches import MAX_FRAMES
from vidmt.records import PADDING_LABEL
from vidmt.storage.store import FeatureStore, spaced_rows

# Left, top, right and bottom as shares of the frame, then the label and the detector's score.
Box = tuple[float, float, float, float, str | None, float | None]


@dataclass(frozen=True)
class Stream:
    rows: list[int]
    places: int  # in each row: boxes, patches, or just one
    times: list[float] | None  # imported features may have none that tell their rows apart
    boxes: list[list[Box | None]] | None  # None is padding


def read_stream(store: FeatureStore, clip: str) -> Stream:
    length, *places, _ = store.shape(clip)
    rows = spaced_rows(length, MAX_FRAMES)
    arrays = {
        name: store.read(clip, name)[rows]
        for name in ("times", "boxes", "labels", "scores")
        if store.has(clip, name)
    }
    times = arrays["times"].round(6) if "times" in arrays else None
    return Stream(
        rows=rows.tolist(),
        places=places[0] if places else 1,
        times=times.tolist() if times is not None and (np.diff(times) > 0).all() else None,
        boxes=_boxes(arrays, store.label_names or []) if "boxes" in arrays else None,
    )


def _boxes(arrays: dict[str, np.ndarray], names: list[str]) -> list[list[Box | None]]:
    def box(corners: list[float], label: int | None, score: float | None) -> Box | None:
        if label == PADDING_LABEL:
            return None
        left, top, right, bottom = corners
        name = None if label is None else names[label] if label in range(len(names)) else str(label)
        return left, top, right, bottom, name, score

    unknown = np.full(arrays["boxes"].shape[:2], None)
    corners = arrays["boxes"].astype(float).round(3)
    scores = arrays["scores"].astype(float).round(2) if "scores" in arrays else unknown
    rows = zip(
        corners.tolist(), arrays.get("labels", unknown).tolist(), scores.tolist(), strict=True
    )
    return [[*map(box, *row)] for row in rows]
