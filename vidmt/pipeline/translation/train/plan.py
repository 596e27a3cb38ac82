"""What a training will see, and the spec that follows from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from vidmt.config import Config
from vidmt.errors import VidmtError
from vidmt.models.catalogue import VLM, text_model
from vidmt.models.plugins import is_plugin, source_digest
from vidmt.pipeline.data.corpus.overlap import check_overlap
from vidmt.pipeline.data.corpus.split import Split
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.features.current import current_store
from vidmt.pipeline.streams import required_features, streams
from vidmt.pipeline.translation.text.languages import check_languages
from vidmt.pipeline.translation.train import resolve
from vidmt.pipeline.translation.train.vlm_run import vlm_spec
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Sentence, short_hash
from vidmt.run_spec import RunSpec, VideoSpec
from vidmt.storage.files import short_digest
from vidmt.storage.run import Run
from vidmt.storage.store import FeatureStore


@dataclass(frozen=True)
class Plan:
    """The stores are snapshots: clips that arrive later do not enter this run."""

    workspace: Workspace
    spec: RunSpec
    splits: dict[str, Split]  # train and dev
    dropped: int  # training sentences left out under `missing = "drop"`
    stores: dict[str, FeatureStore]
    parent: Run | None  # from `training.init_from`

    @cached_property
    def train(self) -> list[Sentence]:
        """A pair for each reference of each sentence."""
        sentences = self.splits["train"].sentences
        return sentences + [
            each._replace(target=text) for each in sentences for text in each.other_targets
        ]

    @property
    def dev(self) -> list[Sentence]:
        return self.splits["dev"].sentences

    @cached_property
    def checksums(self) -> dict[str, dict[str, int]]:
        """By stream, of each clip that has features, in the order of the clips' ids."""
        clips = sorted(self.splits["train"].clips + self.splits["dev"].clips)
        return {name: store.checksums(clips) for name, store in self.stores.items()}

    @property
    def run(self) -> Run:
        return Run(self.workspace.runs.folder / self.spec.name)

    def row_shape(self, stream: str) -> tuple[int, ...]:
        return _row_shape(self.stores[stream])

    def twin(self) -> "Plan":
        """The text-only twin of this plan's finished run. It stops at the same step."""
        spec = self.spec.with_steps(self.run.outcome.step).without_video()
        parent = _twin_of(self.parent) if self.parent else None
        return replace(self, spec=_starting_from(parent, spec), stores={}, parent=parent)


def make_plan(inputs: Inputs) -> Plan:
    workspace, config = inputs.workspace, inputs.config
    if config.translator.model == VLM:
        return Plan(workspace, vlm_spec(workspace), {}, 0, {}, None)
    resolve.check_model(config)
    train, dev = inputs.corpus.splits["train"], inputs.corpus.splits["dev"]
    if not (train.is_translated and dev.is_translated):
        raise VidmtError("training needs corpus.train (two clips or more) and dev, translated")
    check_languages(train.sample, config.corpus.source, config.corpus.target)
    check_overlap(inputs.whole_corpus, config.corpus)

    required = required_features(config)
    stores = {
        name: current_store(workspace, workspace.recipe(name))
        for name in {*streams(config), *required}
    }
    for name, store in stores.items():
        _check_coverage(name, store, train.clips, config.translator.min_coverage)
    kept = train
    for name in required:
        kept, dev = kept.only(stores[name]), dev.only(stores[name])
    if not (kept and dev):
        raise VidmtError("translator.missing = 'drop' leaves train or dev without a sentence")

    stores = {name: stores[name] for name in streams(config)}
    checksums = {name: store.checksums(kept.clips + dev.clips) for name, store in stores.items()}
    parent = _parent(workspace, config)
    data = short_hash([kept.digest, dev.digest], 16)
    features = short_hash({name: [[*each], [*each.values()]] for name, each in checksums.items()})
    spec = _spec(inputs, data, stores, features, parent)
    splits = {"train": kept, "dev": dev}
    return Plan(workspace, spec, splits, len(train) - len(kept), stores, parent)


def _spec(
    inputs: Inputs, data: str, stores: dict[str, FeatureStore], features: str, parent: Run | None
) -> RunSpec:
    config, name = inputs.config, inputs.config.translator.model
    model = resolve.resolve_model(config, parent.spec if parent else None, inputs.workspace.root)
    video = VideoSpec(
        model=name,
        architecture=model.model_dump(mode="json", include=set(model.video_fields)),
        recipes={stream: inputs.workspace.recipe(stream) for stream in stores},
        features=features,
        context_seconds=config.corpus.context_seconds,
    )
    spec = RunSpec(
        text_model=text_model(name),
        architecture=model.model_dump(mode="json", exclude=set(model.video_fields)),
        training=resolve.resolve_training(
            config,
            sum(prod(_row_shape(s)) for s in stores.values()),
            parent.spec if parent else None,
        ),
        source=config.corpus.source,
        target=config.corpus.target,
        mask=config.translator.mask,
        data=data,
        video=video if stores else None,
        code=source_digest(name) if is_plugin(name) else None,
        limit=inputs.limit if inputs.is_cut("train") or inputs.is_cut("dev") else None,
    )
    return _starting_from(parent, spec)


def _parent(workspace: Workspace, config: Config) -> Run | None:
    if (name := config.training.init_from) is None:
        return None
    folder = workspace.path(name)
    parent = workspace.runs.find(folder if Run(folder).started else name)
    resolve.check_parent(config, parent.spec, name)
    for stream in parent.recipes.keys() & set(streams(config)):
        if parent.recipes[stream] != workspace.recipe(stream):
            raise VidmtError(
                f"training.init_from = '{name}': it reads {stream} features of another recipe"
            )
    return parent


def _twin_of(parent: Run) -> Run:
    """Weights that were learned with video would give the twin a share in it."""
    twin = parent.twin if parent.recipes else parent
    if twin is None:
        raise VidmtError(
            f"the twin must start from the twin of {parent.name}, which has none; train that with "
            "`vidmt run` under its own settings, or set study.twin = false"
        )
    return twin


def check_twin_is_possible(plan: Plan) -> None:
    if plan.parent:
        _twin_of(plan.parent)


def _starting_from(parent: Run | None, spec: RunSpec) -> RunSpec:
    if parent is None:
        return spec
    training = spec.training.model_copy(update={"init_from": parent.name})
    return spec.model_copy(
        update={"training": training, "init_weights": short_digest(parent.weights)}
    )


def _row_shape(store: FeatureStore) -> tuple[int, ...]:
    return store.shape(next(iter(store)))[1:]


def _check_coverage(name: str, store: FeatureStore, clips: list[str], minimum: float) -> None:
    covered = store.count(clips)
    if not covered:
        raise VidmtError(
            f"none of the {len(clips):,} training clips has {name} features; run `vidmt extract` "
            "or `vidmt import`, or set translator.streams = []"
        )
    if covered < minimum * len(clips):
        raise VidmtError(
            f"only {covered:,} of {len(clips):,} training clips ({covered / len(clips):.1%}) have "
            f"{name} features, so the model would hardly see any video. `vidmt status` says why; "
            f"to train all the same, lower translator.min_coverage (now {minimum:g})"
        )
