"""Loading a workspace's corpus: reading each split, and setting `dev` aside."""

from functools import cache, partial

from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.building import CorpusBuilder
from vidmt.pipeline.data.corpus.cache import CorpusCache, Reading
from vidmt.pipeline.data.corpus.corpus import Corpus as Corpus
from vidmt.pipeline.data.corpus.files import Readers, SplitFiles, split_files
from vidmt.pipeline.data.corpus.locations import Locator
from vidmt.pipeline.data.corpus.overlap import find_overlap
from vidmt.pipeline.data.corpus.split import Split
from vidmt.pipeline.data.corpus.times import widen
from vidmt.pipeline.data.corpus.videos import choose_dev
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log
from vidmt.records import Clip, Sentence
from vidmt.storage.bulk import without_garbage_collection


@without_garbage_collection()
def load_corpus(workspace: Workspace, download: bool = True) -> Corpus:
    files = split_files(workspace, download)
    kept = CorpusCache(workspace, files)
    if reading := kept.load(partial(_read_train, workspace)):
        _warn_once(reading.warning)
    else:
        kept.save(reading := _read_corpus(workspace, files))
    return reading.corpus


@without_garbage_collection()
def _read_train(workspace: Workspace, digest: str) -> list[Sentence]:
    train = _read_corpus(workspace, split_files(workspace)).corpus.splits["train"]
    if train.digest != digest:
        raise VidmtError("corpus.train has changed since this command began; run it again")
    return train.sentences


def _read_corpus(workspace: Workspace, files: dict[str, SplitFiles]) -> Reading:
    settings, locator = workspace.config.corpus, Locator(workspace)
    builder, readers = CorpusBuilder(locator), Readers(settings, files)
    try:
        for split in files:
            builder.add_split(split, *readers.open(split))
    finally:
        _warn_once(warning := readers.warning())  # it may be the cause of an error
    readers.columns.check_given_names()
    if "dev" not in files:
        _carve_dev(builder)
    clips = builder.clips
    splits = {name: Split.of(sentences) for name, sentences in builder.sentences.items()}
    overlap = {} if settings.allow_overlap else find_overlap(clips, splits)
    if seconds := settings.context_seconds:  # only now, for neighbours may share their context
        clips = {name: _widened(clip, seconds) for name, clip in clips.items()}
    corpus = Corpus(clips, splits, builder.private_urls, overlap)
    return Reading(corpus, locator.paths, locator.folders, warning)


@cache
def _warn_once(message: str | None) -> None:
    """A command may load the corpus several times."""
    if message:
        log.warning(message)


def _carve_dev(builder: CorpusBuilder) -> None:
    clips, train = builder.clips, builder.sentences["train"]
    chosen = choose_dev([clip for clip in clips.values() if clip.split == "train"], builder.videos)
    builder.sentences["dev"] = [each for each in train if each.clip in chosen]
    builder.sentences["train"] = [each for each in train if each.clip not in chosen]
    clips.update({name: clips[name]._replace(split="dev") for name in chosen})


def _widened(clip: Clip, seconds: float) -> Clip:
    if clip.start is None or clip.end is None:
        return clip
    return Clip(clip.id, clip.split, *widen(clip.start, clip.end, seconds), *clip[4:])
