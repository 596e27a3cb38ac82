import pytest

from tests.support.workspaces import pipeline_in, write_rows
from vidmt.errors import VidmtError


def corpus_of(folder, *overrides, **splits):
    for split, rows in splits.items():
        write_rows(folder / f"{split}.jsonl", [row | {"source": "x"} for row in rows])
    steps = pipeline_in(folder, *(f"corpus.{split}={split}.jsonl" for split in splits), *overrides)
    return steps.corpus, steps.workspace.config.corpus


def check(*arguments):
    from vidmt.pipeline.data.corpus.overlap import check_overlap

    check_overlap(*arguments)


def scene(clip, start, end, **video):
    return {"clip": clip, "start": start, "end": end} | (video or {"path": "film.mp4"})


@pytest.mark.parametrize(
    "row",
    [
        lambda video, n: {"clip": f"video{video:06d}_{n:06d}_{n + 1:06d}"},
        lambda video, n: scene(f"{video}-{n}", n, n + 1, path=f"{video}.mp4"),
        lambda video, n: scene(f"{video}-{n}", n, n + 1, url=f"http://127.0.0.1:9/?film={video}"),
    ],
    ids=["YouTube id", "file", "URL"],
)
def test_dev_is_carved_out_by_video(tmp_path, row):
    rows = {(video, n): row(video, n) for video in range(50) for n in range(4)}
    corpus, _ = corpus_of(tmp_path, train=rows.values())
    train, dev = (
        {video for (video, _), each in rows.items() if corpus.clips[each["clip"]].split == split}
        for split in ("train", "dev")
    )
    assert (len(train), len(dev), len(corpus.sentences["dev"])) == (48, 2, 8)


@pytest.mark.parametrize(("lengths", "dev"), [([100], 4), ([90, 30, 60], 30), ([200, 9, 300], 9)])
def test_a_few_long_films_still_leave_most_for_training(tmp_path, lengths, dev):
    rows = [scene(f"{f}-{n}", n, n + 1, path=f"{f}.mp4") for f in lengths for n in range(f)]
    assert len(corpus_of(tmp_path, train=rows)[0].sentences["dev"]) == dev


@pytest.mark.parametrize(
    ("train", "test", "named"),
    [
        ({"clip": "a"}, {"clip": "a"}, "a"),
        (scene("a", 10, 20), scene("b", 12, 22, path="./film.mp4"), r"b \(as a\)"),
        (scene("a", 10, 20), {"clip": "b", "path": "film.mp4"}, r"b \(as a\)"),
        (
            {"clip": "abcdefghijk_000001_000011"},
            scene("b", 0, 10, url="https://youtu.be/abcdefghijk"),
            r"b \(as abcdefghijk_000001_000011\)",
        ),
    ],
)
def test_a_test_clip_that_is_in_train_is_refused_unless_allowed(tmp_path, train, test, named):
    splits = {"train": [train], "dev": [{"clip": "d"}], "test": [test, {"clip": "t"}]}
    corpus, settings = corpus_of(tmp_path, **splits)
    for split in (None, "test"):
        with pytest.raises(VidmtError, match=f"1 of the 2 clips of test .*: {named}\\. "):
            check(corpus, settings, split)
    check(corpus, settings, "dev")
    check(corpus, settings, "train")
    check(*corpus_of(tmp_path, "corpus.allow_overlap=true", **splits))


def test_other_seconds_of_a_video_are_no_overlap(tmp_path):
    train = [scene("a", 10, 20), scene("b", 10, 20, path="other.mp4")]
    corpus, settings = corpus_of(tmp_path, train=train, dev=[scene("c", 19.5, 25)])
    check(corpus, settings)
    with pytest.raises(VidmtError, match="clips of dev"):
        check(*corpus_of(tmp_path, train=train, dev=[scene("c", 18, 21)]))
