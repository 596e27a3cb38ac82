"""A workspace: a folder with settings, a ledger, downloads, feature stores and runs."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue

from vidmt.config import Config
from vidmt.config_file import CONFIG_NAME, changed, load_config
from vidmt.errors import VidmtError, unknown
from vidmt.models.extractors.hub import is_transformers
from vidmt.models.plugins import is_plugin, source_digest
from vidmt.pipeline import folders
from vidmt.progress import log
from vidmt.records import FEATURES, Recipe, short_hash
from vidmt.storage import ownership
from vidmt.storage.bulk import without_garbage_collection
from vidmt.storage.database import revision
from vidmt.storage.files import short_digest
from vidmt.storage.ledger import Ledger
from vidmt.storage.ledger_cache import LedgerCache
from vidmt.storage.locations import is_remote, locate, names_in
from vidmt.storage.locks import Busy, SharedLock, exclusive_lock
from vidmt.storage.parts import METADATA
from vidmt.storage.runs import Runs
from vidmt.storage.store import FeatureStore
from vidmt.storage.store_cache import StoreCache

LEDGER_NAME = folders.LEDGER.name
STORE_NAME = re.compile(rf"({'|'.join(FEATURES)})-[0-9a-f]{{10}}")


@dataclass(frozen=True)
class Workspace:
    """Every path that vidmt writes comes from here, and is one that holds no one else's files."""

    root: Path
    config: Config
    blocking: bool = False  # wait for another writer, where a command would be turned away
    _opened: StoreCache = field(default_factory=StoreCache, compare=False, repr=False)
    _answers: LedgerCache = field(default_factory=LedgerCache, compare=False, repr=False)

    @classmethod
    def open(
        cls, root: Path | str, overrides: Sequence[str] = (), need_config: bool = False
    ) -> "Workspace":
        root = Path(root).expanduser().resolve()
        in_use = overrides or (root / CONFIG_NAME).exists() or folders.LEDGER.find(root).exists()
        if need_config and not in_use:
            raise VidmtError(f"{root} has no {CONFIG_NAME}; pass -C DIR, or run `vidmt init DIR`")
        return cls(root, load_config(root / CONFIG_NAME, overrides))

    def with_settings(
        self, settings: Mapping[str, JsonValue], origin: str = "settings"
    ) -> "Workspace":
        """The same folder with some settings replaced, by their dotted keys."""
        return replace(self, config=changed(self.config, settings, origin))

    @property
    def name(self) -> str:
        """What Prefect calls it."""
        return self.config.deployment.name or re.sub(r"[^\w.-]+", "-", self.root.name)

    def path(self, setting: str) -> Path:
        return self.root / Path(setting).expanduser()

    def video_path(self, setting: str) -> Path:
        return locate(setting) if is_remote(setting) else self.path(setting)

    def portable(self, path: Path | str) -> str:
        """A path as the ledger keeps it, so that the workspace can be moved."""
        return str(path).removeprefix(self._prefix)

    def absolute(self, portable: str) -> str:
        return portable if portable.startswith(("/", "s3://")) else self._prefix + portable

    @cached_property
    def _prefix(self) -> str:
        return f"{self.root}/"

    @property
    def downloads(self) -> Path:
        return folders.DOWNLOADS.find(self.root)

    @property
    def stores(self) -> Path:
        remote = self.config.storage.features
        return locate(remote) if remote else folders.STORES.find(self.root)

    def store_names(self, feature: str = "") -> list[str]:
        """Whatever else lies among the stores is not ours."""
        ours = filter(STORE_NAME.fullmatch, names_in(self.stores))
        return [name for name in ours if name.startswith(feature)]

    @property
    def studies(self) -> Path:
        return folders.STUDIES.find(self.root)

    def study(self, name: str) -> Path:
        """The folder to write a study's results and tables in."""
        return folders.study_folder(name).claim(folders.STUDIES.claim(self.root))

    @property
    def report(self) -> Path:
        return folders.REPORT.claim(self.root)

    @property
    def captions(self) -> Path:
        return folders.CAPTIONS.claim(self.root)

    @property
    def trained(self) -> Path:
        return folders.TRAINED.claim(self.root)

    @property
    def reviews(self) -> Path:
        return folders.REVIEWS.claim(self.root)

    @property
    def exports(self) -> Path:
        return folders.EXPORTS.claim(self.root)

    @property
    def runs(self) -> Runs:
        return Runs(folders.RUNS.find(self.root))

    @property
    def prefect_home(self) -> Path:
        """In a home folder, `.prefect` belongs to the user's own Prefect, even before it exists."""
        at_home = self.root == Path.home().resolve()
        folder = replace(folders.PREFECT, name=".vidmt-prefect") if at_home else folders.PREFECT
        return folder.claim(self.root)

    @property
    def ledger_file(self) -> Path:
        return folders.LEDGER.find(self.root)

    def lock_file(self, resource: str) -> Path:
        return folders.LOCKS.claim(self.root) / resource

    @cached_property
    def _recipes(self) -> dict[str, Recipe]:
        return {}

    def recipe(self, feature: str) -> Recipe:
        if feature not in FEATURES:
            raise unknown("feature", feature, FEATURES)
        if feature not in self._recipes:  # hashing a weights file takes a moment
            settings = getattr(self.config.features, feature)
            recipe = Recipe(feature, settings.model, grid=getattr(settings, "grid", None))
            if not recipe.imported:
                fields = settings.model_dump() | {"weights": self._identify(settings.weights)}
                if settings.frames:
                    del fields["fps"]
                own_size = feature == "motion" and is_transformers(settings.model)
                if own_size and "size" not in settings.model_fields_set:
                    del fields["size"]
                local = local_model(self.root, settings.model)
                if local and local.is_file():  # a detectron2 config
                    fields["model"] = f"{local.name}@{short_digest(local)}"
                elif local and feature != "objects":  # a DETR's stores are named by its path
                    fields["model"] = f"./{local.name}@{_folder_digest(local)}"
                elif is_plugin(settings.model):
                    fields["code"] = source_digest(settings.model)
                recipe = Recipe(feature, **fields)
            self._recipes[feature] = recipe
        return self._recipes[feature]

    def _identify(self, weights: str) -> str:
        if weights in ("pretrained", "random"):
            return weights
        if not self.path(weights).is_file():
            raise VidmtError(f"{self.path(weights)}: no such weights file")
        return short_digest(self.path(weights))

    def recipes_in_use(self) -> dict[str, Recipe]:
        """By store: what the settings name, and what any run was trained on."""
        recipes = [self.recipe(feature) for feature in FEATURES]
        recipes += [recipe for run in self.runs.all() for recipe in run.recipes.values()]
        return {recipe.name: recipe for recipe in recipes}

    def ledger(self, create: bool = True) -> Ledger:
        """Looking at a workspace that has no ledger yet leaves none behind."""
        file = self.ledger_file
        if create:
            self.root.mkdir(parents=True, exist_ok=True)
            if file.name != LEDGER_NAME and not file.exists():
                log.warning(f"{self.root / LEDGER_NAME} is no ledger, so vidmt uses {file.name}.")
        return Ledger(file if create or file.exists() else None, self._answers)

    def store_meant(self, feature: str) -> str:
        """The store of the feature's recipe.

        Where the settings do not name the feature, as after `extract --set`, its only store.
        """
        present = self.store_names(feature)
        if len(present) == 1 and feature not in self.config.features.model_fields_set:
            return present[0]
        return self.recipe(feature).name

    def existing_store(self, wanted: str) -> str:
        """The name of a store that is there, from that name or from its feature."""
        feature = wanted.partition("-")[0]
        if feature not in FEATURES:
            raise unknown("feature or store", wanted, [*FEATURES, *self.store_names()])
        name, present = (
            self.store_meant(wanted) if wanted == feature else wanted,
            self.store_names(feature),
        )
        # The ledger may know of a store whose folder is lost.
        if name in present or (STORE_NAME.fullmatch(name) and self.store(name)):
            return name
        others = f", only {', '.join(present)}, made with other settings" if present else ""
        raise VidmtError(f"{self.root} has no store {name}{others}; run `vidmt extract`")

    def store(self, name: str) -> FeatureStore:
        """The store as it stands now. `gc` leaves it alone until the result has been dropped."""
        folder, lock = self.stores / name, SharedLock(self.readers_lock(name))
        store = self._opened.get(folder, revision(self.ledger_file), lambda: self.load_store(name))
        store.lock = lock
        return store

    @without_garbage_collection()
    def load_store(self, name: str) -> FeatureStore:
        """Read a store's indexes afresh, and take no lock."""
        # The ledger is read first: whatever it calls done was published before.
        with self.ledger(create=False) as ledger:
            expected = ledger.expected(name)
        return FeatureStore(self.stores / name, expected)

    def readers_lock(self, name: str) -> Path:
        """The file that a store's readers lock. On disk it is one that every store already has."""
        if not is_remote(self.stores):
            return self.stores / name / METADATA
        file = self.lock_file(f"readers of {name}")
        with suppress(OSError):
            file.touch()
        return file

    @contextmanager
    def exclusive(self, *resources: str, claim: bool = True) -> Iterator[None]:
        """Be the only writer of "downloads", "features", "report" or "run NAME".

        With `claim`, the resource's folder is made and marked as vidmt's.
        """
        with ExitStack() as held:
            for resource in resources:
                file = self.lock_file(resource)
                if not os.access(file.parent, os.W_OK):
                    raise VidmtError(f"{self.root} is read-only, and this command writes to it")
                try:
                    held.enter_context(exclusive_lock(file, wait=self.blocking))
                except Busy:
                    raise VidmtError(
                        f"another vidmt command is working on the {resource} of {self.root}; "
                        "run this one when it has finished"
                    ) from None
                if claim and (folder := self._folder_of(resource)):
                    folder.claim(self.root)
            yield

    def _folder_of(self, resource: str) -> folders.Folder | None:
        stores = None if self.config.storage.features else folders.STORES
        by_kind = {"downloads": folders.DOWNLOADS, "features": stores, "run": folders.RUNS}
        return by_kind.get(resource.split()[0])

    @contextmanager
    def writing_features(self, claim: bool = True) -> Iterator[None]:
        with self.exclusive("features", claim=claim):
            if is_remote(self.stores):
                ownership.claim(self.stores, folders.IDENTITY.find(self.root))
            yield


def local_model(base: Path, setting: str) -> Path | None:
    """The config file, or the folder of a Hugging Face model, that a `model` setting names."""
    path = base / Path(setting).expanduser()
    is_folder = "/" in setting and (path / "config.json").is_file()
    return path if is_folder or path.is_file() else None


def _folder_digest(folder: Path) -> str:
    files = [file for file in folder.iterdir() if file.suffix in (".json", ".safetensors", ".bin")]
    return short_hash({file.name: short_digest(file) for file in files}, 16)


def open_features(
    workspace: Path | str, feature: str, overrides: Iterable[str] = ()
) -> FeatureStore:
    """Opens stored features for reading. This needs neither torch nor write access.

    Args:
        workspace: The folder that they were extracted or imported into.
        feature: "appearance", "motion" or "objects", or a store's name, such as
            "objects-7c1d0e9b2a".
        overrides: Settings, as for `--set`, if the store was made under others than vidmt.toml's.

    Returns:
        A mapping from clip id to `Features`, as the store stands now. Its `label_names` are a
        detector's classes, by their numbers.
    """
    opened = Workspace.open(workspace, list(overrides))
    return opened.store(opened.existing_store(feature))
