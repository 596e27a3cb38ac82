import pytest

from vidmt.pipeline.analysis.report.privacy import shown_ids, without_folders


@pytest.mark.parametrize(
    ("setting", "shown"),
    [
        ("facebook/detr-resnet-50", "facebook/detr-resnet-50"),
        ("./siglip@0123", "./siglip@0123"),
        ("/home/me/My Models/detr/", "…/detr"),
        ("/home/o'brien/detr", "…/detr"),
        ("corpus.test = ~/data/test.jsonl", "corpus.test = …/test.jsonl"),
        ("corpus.test = ../../me/test.jsonl", "corpus.test = …/test.jsonl"),
        (
            "best (a = /x/y/z.pt, b = s3://lab/w.pt, c = 1/2)",
            "best (a = …/z.pt, b = …/w.pt, c = 1/2)",
        ),
        ("t = https://me:hunter22@example.invalid/t.tsv?token=hunter22", "t = …/t.tsv"),
    ],
)
def test_settings_lose_their_folders(setting, shown):
    assert without_folders(setting) == shown


def test_ids_that_are_paths_stay_distinct():
    ids = ["/home/me/a/1.mp4", "/home/me/ab/1.mp4", "films/2.mp4", "AC/DC"]
    assert [*shown_ids(ids).values()] == ["a/1.mp4", "ab/1.mp4", "films/2.mp4", "AC/DC"]
