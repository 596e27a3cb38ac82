"""How far the features have moved since these settings were last trained and evaluated."""

import json
from collections.abc import Mapping
from functools import cached_property

from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.features.frames import Frames
from vidmt.pipeline.streams import streams
from vidmt.records import FRAMES, short_hash
from vidmt.storage.files import read_json, write_bytes


class Freshness:
    """Measured from the last training, not the last refresh, so that small changes add up."""

    def __init__(self, inputs: Inputs) -> None:
        workspace, config = inputs.workspace, inputs.config
        self._min_change = config.refresh.min_change
        settings = [
            config.translator.model_dump(exclude_defaults=True),
            config.training.model_dump(exclude_unset=True),
        ]
        self._file = workspace.trained / f"{short_hash([settings, inputs.limit])}.json"
        self._now: dict[str, Mapping[str, int | str]] = {}
        clips = inputs.corpus.clips
        for stream in streams(config):
            if stream == FRAMES:
                self._now[stream] = Frames.of(workspace, clips.values(), 1).checksums(clips)
            else:
                name = workspace.recipe(stream).name
                self._now[name] = workspace.store(name).checksums(clips)

    def mark_trained(self) -> None:
        content = json.dumps(self._now).encode()
        if not self._file.exists() or self._file.read_bytes() != content:
            write_bytes(self._file, content)

    @cached_property
    def _then(self) -> dict[str, Mapping[str, int | str]]:
        return read_json(self._file) if self._file.exists() else {}

    @cached_property
    def changed(self) -> int:
        """The clips that gained, lost or changed a feature that the translator reads."""
        differences = (
            self._now.get(store, {}).items() ^ self._then.get(store, {}).items()
            for store in {*self._now, *self._then}
        )
        return len({clip for each in differences for clip, _ in each})

    @property
    def share(self) -> float:
        """Of the clips that have features, or had."""
        clips = set[str]().union(*self._now.values(), *self._then.values())
        return self.changed / max(1, len(clips))

    @property
    def calls_for_training(self) -> bool:
        return self.share > self._min_change
