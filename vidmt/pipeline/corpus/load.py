"""Loading a workspace's corpus: reading each split, naming sentences, setting `dev` aside."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import httpx

from vidmt.config import AlignedFiles
from vidmt.errors import VidmtError
from vidmt.pipeline.corpus.aligned import read_aligned
from vidmt.pipeline.corpus.rows import Row, check_clip_id, check_length
from vidmt.pipeline.corpus.tables import read_json_lines, read_table
from vidmt.pipeline.corpus.vatex import parse_clip_id, read_vatex
from vidmt.pipeline.network import is_url, stream
from vidmt.pipeline.workspace import Workspace
from vidmt.records import SPLITS, Clip, Sentence, short_hash
from vidmt.storage.files import replacing

READERS = {
    ".json": read_vatex,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": read_table,
}
DEV_SHARE = 0.04
MAX_DEV_CLIPS = 1000


@dataclass(frozen=True)
class Corpus:
    clips: dict[str, Clip]
    sentences: dict[str, list[Sentence]]  # by split

    def limited(self, limit: int | None) -> "Corpus":
        """The first `limit` clips of each split."""
        if limit is None:
            return self
        kept = {
            split: set(list(dict.fromkeys(each.clip for each in sentences))[:limit])
            for split, sentences in self.sentences.items()
        }
        anywhere = set.union(*kept.values())
        return Corpus(
            {name: clip for name, clip in self.clips.items() if name in anywhere},
            {
                split: [each for each in sentences if each.clip in kept[split]]
                for split, sentences in self.sentences.items()
            },
        )


def load_corpus(workspace: Workspace) -> Corpus:
    settings = workspace.config.corpus
    given = {split: getattr(settings, split) for split in SPLITS if getattr(settings, split)}
    if not given:
        raise VidmtError(f"{workspace.root} has no corpus; set corpus.train in vidmt.toml")
    corpus = Corpus({}, {split: [] for split in SPLITS})
    for split, setting in given.items():
        file, rows = _read(workspace, setting)
        _add_split(corpus, split, file, (_locate(workspace, file, row) for row in rows))
    if "dev" not in given:
        _carve_dev(corpus)
    return corpus


def _read(workspace: Workspace, setting: str | AlignedFiles) -> tuple[Path, Iterator[Row]]:
    if isinstance(setting, AlignedFiles):
        files = [_local(workspace, name) for name in setting.model_dump().values() if name]
        return files[1], read_aligned(*files)
    file = _local(workspace, setting)
    if file.suffix.lower() not in READERS:
        raise VidmtError(f"{file}: a corpus file ends in one of {', '.join(READERS)}")
    return file, READERS[file.suffix.lower()](file, workspace.config.corpus)


def _local(workspace: Workspace, location: str) -> Path:
    """A URL is downloaded once."""
    if not is_url(location):
        return workspace.path(location)
    name = f"{short_hash(location)}-{PurePosixPath(urlsplit(location).path).name}"
    file = workspace.captions / name
    if not file.exists():
        try:
            with stream(location, workspace.config.videos) as response, replacing(file) as partial:
                if response.headers.get("content-type", "").startswith("text/html"):
                    raise VidmtError(f"{location} is a web page, not a corpus file")
                partial.write_bytes(response.read())
        except httpx.HTTPError as error:
            raise VidmtError(f"could not download {location}: {error}") from None
    return file


def _locate(workspace: Workspace, file: Path, row: Row) -> Row:
    """A relative path is taken from the corpus file's folder if it is there, else the workspace."""
    if row.location and not is_url(row.location) and (file.parent / row.location).exists():
        return row._replace(location=workspace.portable(file.parent / row.location))
    return row


def _add_split(corpus: Corpus, split: str, file: Path, rows: Iterator[Row]) -> None:
    counts: Counter[str] = Counter()
    sentences, name = corpus.sentences[split], str(file)
    untranslated = []
    for row in rows:
        where = f"{name}, {row.place}"
        if not row.source:
            raise VidmtError(f"{where}: the source sentence is empty")
        check_length(row.source, where)
        if row.target:
            check_length(row.target, where)
        else:
            untranslated.append(where)
        if row.clip not in corpus.clips:
            corpus.clips[row.clip] = _clip(row, split, where)
        elif any(row[4:]) and _clip(row, split, where)[2:] != corpus.clips[row.clip][2:]:
            raise VidmtError(f"{where}: clip {row.clip} was given another video or time before")
        sentences.append(Sentence(f"{row.clip}&{counts[row.clip]}", row.clip, *row[2:4]))
        counts[row.clip] += 1
    if not sentences:
        raise VidmtError(f"{file}: holds no sentences")
    if 0 < len(untranslated) < len(sentences):
        raise VidmtError(f"{untranslated[0]}: the translation is empty, though others are given")


def _clip(row: Row, split: str, where: str) -> Clip:
    check_clip_id(row.clip, where)
    youtube_id, start, end = parse_clip_id(row.clip) or (None, None, None)
    if row.start is not None or row.end is not None:
        start, end = row.start, row.end
    if (start, end) != (None, None) and (start is None or end is None or end <= start):
        raise VidmtError(f"{where}: clip {row.clip} needs a start, and an end after its start")
    return Clip(row.clip, split, start, end, row.location, youtube_id)


def _carve_dev(corpus: Corpus) -> None:
    """Whole clips, chosen by their ids alone, so that the order of the file does not matter."""
    train = corpus.sentences["train"]
    clips = sorted({each.clip for each in train}, key=short_hash)
    count = min(MAX_DEV_CLIPS, max(1, round(DEV_SHARE * len(clips))), len(clips) // 2)
    chosen = set(clips[:count])
    corpus.sentences["dev"] = [each for each in train if each.clip in chosen]
    corpus.sentences["train"] = [each for each in train if each.clip not in chosen]
    corpus.clips.update({name: corpus.clips[name]._replace(split="dev") for name in chosen})
