"""What a training run will see, and the name that follows from it."""

from dataclasses import asdict, dataclass, replace
from math import prod

from vidmt.errors import VidmtError
from vidmt.models.catalogue import translator_class
from vidmt.models.translators.base import Interface, Regimen, Shape
from vidmt.pipeline.corpus.load import Corpus
from vidmt.pipeline.text.masks import masked
from vidmt.pipeline.text.vocabulary import learn_vocabulary
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Sentence, short_hash
from vidmt.storage.runs import Run
from vidmt.storage.store import FeatureStore


@dataclass
class Plan:
    """The stores are snapshots: clips that arrive later do not enter this run."""

    workspace: Workspace
    train: list[Sentence]
    dev: list[Sentence]
    dropped: int  # training sentences left out under `missing = "drop"`
    stores: dict[str, FeatureStore]
    clips: dict[str, dict[str, int]]  # by stream, the checksum of each clip that has features

    @classmethod
    def make(cls, workspace: Workspace, corpus: Corpus) -> "Plan":
        _check_streams(workspace)
        train, dev = corpus.sentences["train"], corpus.sentences["dev"]
        if not (train and dev and train[0].target and dev[0].target):
            raise VidmtError("training needs corpus.train (two clips or more) and dev, translated")
        settings = workspace.config.translator
        required = workspace.required_features
        stores = {
            name: workspace.store(workspace.recipe(name).name)
            for name in {*workspace.streams, *required}
        }
        for name, store in stores.items():
            _check_coverage(name, store, train, settings.min_coverage)
        kept, dev = (
            [each for each in split if all(each.clip in stores[name] for name in required)]
            for split in (train, dev)
        )
        if not (kept and dev):
            raise VidmtError("translator.missing = 'drop' leaves train or dev without a sentence")
        stores = {name: stores[name] for name in workspace.streams}
        seen = sorted({each.clip for each in kept + dev})
        clips = {name: store.checksums(seen) for name, store in stores.items()}
        return cls(workspace, kept, dev, len(train) - len(kept), stores, clips)

    @property
    def run(self) -> Run:
        """The same settings, sentences and features give the same run, which is then reused."""
        config = self.workspace.config
        identity: list[object] = [
            config.translator.model_dump(
                exclude={"streams", "min_coverage", "drop_without"}, exclude_defaults=True
            ),
            config.training.model_dump(exclude_defaults=True),
            [config.corpus.source, config.corpus.target, self.train, self.dev],
            [self.workspace.recipe(name).name for name in self.stores],
            self.clips,
        ]
        if revision := self._size[1].revision:
            identity.append(revision)
        streams = "+".join(self.stores) or "text"
        name = f"{config.translator.model}-{streams}-{short_hash(identity, 8)}"
        return Run(self.workspace.runs.folder / name)

    @property
    def _size(self) -> tuple[Shape, Regimen]:
        settings = self.workspace.config.translator
        return translator_class(settings.model).sizes[settings.size]

    def start(self, run: Run) -> None:
        """Write all that a run holds before its first step."""
        config = self.workspace.config
        shape, regimen = self._size
        chosen = config.training.model_dump(
            include={"batch_size", "learning_rate", "max_length"}, exclude_none=True
        )
        if config.translator.mask:
            chosen["word_dropout"] = 0.0  # the mask alone decides which words are hidden
        regimen = replace(regimen, **chosen)
        source, target = self._learn_vocabularies(run, regimen)
        row_shapes = {name: self.row_shape(name) for name in self.stores}
        widths = {name: row_shape[-1] for name, row_shape in row_shapes.items()}
        # A proxy's address may hold a password, and runs get shared.
        shared = config.model_dump(exclude={"videos"}, exclude_unset=True)
        description = {
            "config": shared | {"translator": config.translator.model_dump()},
            "shape": asdict(shape),
            "regimen": asdict(regimen),
            "interface": asdict(Interface(source, target, widths, config.translator.middle)),
            "recipes": {name: self.workspace.recipe(name).to_json() for name in self.stores},
        }
        run.start(description, self.clips)

    def row_shape(self, stream: str) -> tuple[int, ...]:
        return self.stores[stream].shape(next(iter(self.clips[stream])))[1:]

    @property
    def values_per_frame(self) -> int:
        return sum(prod(self.row_shape(name)) for name in self.stores)

    def _learn_vocabularies(self, run: Run, regimen: Regimen) -> tuple[int, int]:
        config, sizes = self.workspace.config, []
        sentences = masked(self.train, config.translator.mask)
        for side in ("source", "target"):
            texts, language = (
                (getattr(each, side) for each in sentences),
                getattr(config.corpus, side),
            )
            vocabulary = learn_vocabulary(
                texts, language, side == "source", regimen.merges, regimen.min_count
            )
            vocabulary.save(run.folder / side)
            sizes.append(len(vocabulary))
        return sizes[0], sizes[1]


def _check_streams(workspace: Workspace) -> None:
    settings = workspace.config.translator
    model = translator_class(settings.model)
    if not set(workspace.streams) <= set(model.readable):
        readable = " or ".join(model.readable) or "no video"
        raise VidmtError(f"{settings.model} reads {readable}; check translator.streams")
    if len(workspace.streams) > model.most_streams:
        raise VidmtError(f"{settings.model} reads one stream at a time; check translator.streams")
    if settings.mask and workspace.config.corpus.source != "en":
        raise VidmtError("translator.mask needs an English source")


def _check_coverage(name: str, store: FeatureStore, train: list[Sentence], least: float) -> None:
    clips = {each.clip for each in train}
    covered = sum(clip in store for clip in clips)
    if not covered:
        raise VidmtError(
            f"none of the {len(clips):,} training clips has {name} features; run `vidmt extract` "
            "or `vidmt import`, or set translator.streams = []"
        )
    if covered < least * len(clips):
        raise VidmtError(
            f"only {covered:,} of {len(clips):,} training clips ({covered / len(clips):.1%}) have "
            f"{name} features, so the model would hardly see any video. `vidmt status` says why; "
            f"to train all the same, lower translator.min_coverage (now {least:g})"
        )
