"""Passwords and signed tokens in URLs are used, and reach no file, message or command line."""

import json
import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest

from tests.support.archives import tar_of
from tests.support.canary import CANARY, leaks, with_password, with_secrets
from tests.support.videos import clock_video
from tests.support.workspaces import COMMAND, clip_workspace, outcomes, pipeline_in, write_rows
from vidmt.errors import VidmtError

MIRRORED, ON_YOUTUBE, NOWHERE = (f"{name:x<11}_000000_000002" for name in ("mirror", "yt", "no"))


@pytest.fixture
def video(tmp_path_factory):
    return clock_video(tmp_path_factory.mktemp("video") / "v.mp4", 2).read_bytes()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at 'https://me:S@h/a.mp4?token=S#S'.", "at 'https://h/a.mp4'."),
        ("https://me:S/S#S@S@h:80/a;jsessionid=S", "https://h:80/a"),
        ("https://h/watch?key=S&v=abcdefghijk&t=5", "https://h/watch?v=abcdefghijk&t=5"),
        ("https://h/exp=1~hmac=S/a.m3u8", "https://h//a.m3u8"),
        ("retries exceeded with url: /a.mp4?sig=S", "retries exceeded with url: /a.mp4"),
        ("proxy me:S@h:1080 refused", "proxy h:1080 refused"),
        ("Why? See https://h:80/@me/a, s3://b/split=dev/a.", None),
    ],
)
def test_redaction_keeps_what_is_no_secret(text, shown):
    from vidmt.redaction import redact

    assert redact(text) == (shown or text)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("a.mp4?X-Amz-Date=1&X-Amz-Signature=S1", "a.mp4?X-Amz-Signature=S2&X-Amz-Date=2", True),
        ("a.mp4?sv=1&se=1&sig=S1", "a.mp4?sv=1&se=2&sig=S2", True),
        ("a.mp4?token=S1", "a.mp4?token=S2", True),
        ("get?file=a&Signature=S1", "get?file=a&Signature=S2", True),
        ("get?file=a&Signature=S1", "get?file=b&Signature=S1", False),
        ("get.php?token=S1", "get.php?token=S2", False),
        ("a.mp4?versionId=S1", "a.mp4?versionId=S2", False),
    ],
)
def test_a_public_url_outlasts_signing_and_tells_files_apart(first, second, same):
    from vidmt.redaction import public_url

    one, other = (public_url(f"https://me:S@h/{url}") for url in (first, second))
    assert (one == other) is same
    assert "S" not in one + other
    assert public_url(one) == one


def test_a_canary_in_every_url_appears_nowhere(tmp_path, server, video, ffmpeg):
    rows = [
        *({"clip": clip} for clip in (MIRRORED, ON_YOUTUBE, NOWHERE)),
        {"clip": "cut", "url": with_secrets(f"{server.url}/a.mp4"), "start": 0, "end": 1},
        *(
            {"clip": name, "url": with_secrets(f"{server.url}/{name}.mp4")}
            for name in ("a", "absent", "junk", "echo")
        ),
        {"clip": "bad port", "url": f"http://user:{CANARY}/x@127.0.0.1:9/v.mp4"},
        {"clip": "ftp", "path": with_secrets("ftp://127.0.0.1:9/v.mp4")},
    ]
    clip_workspace(tmp_path, rows)
    server.login = f"user:{CANARY}"
    server.files |= {"a.mp4": video, "junk.mp4": b"junk", ON_YOUTUBE[:11]: video}
    server.files["dev.csv"] = b"clip,source,target\nd,A bin.,x\n"
    server.files["k600_val_path.txt"] = b"a.tar.gz\nabsent.tar.gz\n"
    server.files["a.tar.gz"] = tar_of({f"{MIRRORED}.mp4": video, f"{NOWHERE}.mp4": b"junk"})
    server.faults["echo.mp4"] = [(410, f"The signature {CANARY} has expired")]
    write_rows(tmp_path / "test.jsonl", [row | {"source": "A bin."} for row in rows])
    settings = {
        "corpus.test": "test.jsonl",
        "corpus.dev": with_secrets(f"{server.url}/dev.csv"),
        "videos.sources": ["kinetics-mirror", "youtube"],
        "videos.mirror_url": with_password(server.url),
        "videos.youtube_url": with_secrets(f"{server.url}/{{id}}"),
    }
    # The settings go in the file, since this test watches command lines.
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    lines += ["features.appearance = {model = 'resnet18', weights = 'random', size = 32}"]
    (tmp_path / "vidmt.toml").write_text("\n".join([*lines, "translator.streams = ['appearance']"]))
    command_lines = []
    server.on_request = lambda: command_lines.extend(map(" ".join, children_command_lines()))
    said = []
    for command in (
        ["fetch"],
        ["extract"],
        ["status", "--missing", tmp_path / "missing.csv"],
        ["doctor"],
        ["review", "write", tmp_path / "sheet.csv", "--kind", "translate"],
    ):
        done = subprocess.run([COMMAND, *command, "-C", tmp_path], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        said += [done.stdout, done.stderr]
    own = ("vidmt.toml", "train.jsonl", "test.jsonl")
    assert not leaks(tmp_path, *said, *command_lines, own_files=own)
    fetched = {clip for clip, state in outcomes(pipeline_in(tmp_path)).items() if state == "done"}
    assert fetched == {MIRRORED, ON_YOUTUBE, "cut", "a"}
    assert any(line.startswith("ffmpeg") for line in command_lines)
    assert (tmp_path / "sheet.csv").read_text().count("file://") == 4


def children_command_lines():
    for child in psutil.Process().children(recursive=True):
        try:
            yield child.cmdline()
        except psutil.Error:
            continue


@pytest.mark.parametrize(
    "setting",
    [
        f"corpus.train={with_secrets('http://127.0.0.1:9/a.csv')}",
        f"corpus.train={with_secrets('ftp://127.0.0.1:9/a.csv')}",
        f"corpus.train=http://user:{CANARY}/x@127.0.0.1:9/a.csv",
        f"videos.sources=['{with_secrets('http://127.0.0.1:9/clips')}']",
        f"videos.mirror_url={with_secrets('http://127.0.0.1:9')}",
        *(f"videos.proxy={s}user:{CANARY}@127.0.0.1:9" for s in ("", "socks5://", "socks4://")),
    ],
)
def test_an_error_quotes_no_secret(tmp_path, caplog, setting, ffmpeg):
    sources = "['kinetics-mirror', 'youtube']" if "proxy" in setting else "['kinetics-mirror']"
    steps = clip_workspace(tmp_path, [NOWHERE], f"videos.sources={sources}", setting)
    with pytest.raises(VidmtError) as raised:
        steps.fetch()
    assert not leaks(tmp_path, str(raised.value), caplog.text)


def test_signing_again_downloads_nothing_and_another_query_does(tmp_path, server, video):
    def fetched(query):
        steps = clip_workspace(tmp_path, [{"clip": "a", "url": f"{server.url}/get?{query}"}])
        server.requests.clear()
        steps.fetch()
        return bool(server.requests)

    server.files["get"] = video
    queries = ["film=one&Signature=1", "film=one&Signature=2", "film=two&Signature=2"]
    assert [*map(fetched, queries)] == [True, False, True]


def test_a_corpus_that_is_signed_again_is_not_downloaded_again(tmp_path, server):
    server.files |= {
        f"c.csv?{n}": f"clip,source\n{n[0:6]},x\n".encode()
        for n in ("part=a&sig=1", "part=b&sig=1")
    }
    for query in ("part=a&sig=1", "part=a&sig=2", "part=b&sig=1"):
        assert [*pipeline_in(tmp_path, f"corpus.test={server.url}/c.csv?{query}").corpus.clips] == [
            query[:6]
        ]
    assert len(server.requests) == 2


def test_what_an_earlier_release_stored_is_scrubbed_and_still_counts(tmp_path, server, video):
    urls = {name: with_secrets(f"{server.url}/{name}.mp4?film=x") for name in ("a", "left")}
    server.files["a.mp4"] = video
    steps = clip_workspace(tmp_path, [{"clip": name, "url": url} for name, url in urls.items()])
    steps.fetch()
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as db, db:
        db.execute("PRAGMA secure_delete = OFF")
        for name, url in urls.items():
            db.execute("UPDATE clips SET location = ? WHERE id = ?", [url, name])
            db.execute(
                "UPDATE downloads SET request = ? WHERE clip = ?", [f"None-None {url}", name]
            )
        message = f"ERROR: [generic] left.mp4?film=x&Signature={CANARY}: HTTP Error 404"
        db.execute("UPDATE downloads SET message = ? WHERE clip = 'left'", [message])
        archive = with_password(f"{server.url}/playing%20drums.tar.gz ")
        db.execute("INSERT INTO archives VALUES (?, '[\"x\"]')", [archive])
        db.execute("INSERT INTO archives VALUES ('deleted', ?)", [CANARY * 9999])
        db.execute("DELETE FROM archives WHERE name = 'deleted'")
    assert leaks(tmp_path)
    server.requests.clear()
    assert clip_workspace(tmp_path, [{"clip": "a", "url": urls["a"]}]).fetch().fetched == 1
    assert not server.requests
    assert not leaks(tmp_path)
    with steps.workspace.ledger() as ledger:
        assert ledger.archive_members(f"{server.url}/playing%20drums.tar.gz ") == ["x"]
