"""Through the real yt-dlp and ffmpeg, against a loopback server."""

import sqlite3
import time
from contextlib import closing

import psutil
import pytest

from tests.support.videos import clock_video, every_second, seconds_fetched
from tests.support.workspaces import clip_workspace, outcomes
from vidmt.errors import VidmtError
from vidmt.pipeline.data.sources.refusals import meaning

pytestmark = pytest.mark.usefixtures("ffmpeg")

GOOD = "goodgoodgoo_000008_000018"
MESSAGES = {
    "Video unavailable. This content isn't available, try again later.": "throttled",
    "The current session has been rate-limited by YouTube": "throttled",
    "Sign in to confirm you're not a bot": "blocked",
    "YouTube is requiring a captcha challenge": "blocked",
    "Your IP is likely being blocked by Youtube": "blocked",
    "Requested format is not available": "setup",
    "The following content is not available on this app": "setup",
    "Private video. Sign in if you've been granted access": "private",
    "Video unavailable. This video is private": "private",
    "Sign in to confirm your age": "login",
    "Please sign in": "login",
    "The uploader has not made this video available in your country": "region",
    "Video unavailable. This video has been removed by the uploader": "removed",
    "Video unavailable. The account associated with this video has been terminated": "removed",
    "Video unavailable": "unavailable",
    "Failed to extract any player response": "blocked",
    "Video unavailable. The uploader has closed their YouTube account": "removed",
    "This video does not exist": "removed",
    "This video is DRM protected": "removed",
    "This content isn't available": "blocked",  # last, because it is remembered
}
PENDING = {"throttled", "blocked", "setup", "unavailable"}


@pytest.fixture
def youtube(tmp_path, server):
    video = clock_video(tmp_path / "whole.mp4", 20, movflags="faststart").read_bytes()
    server.files[GOOD[:11]] = video

    def workspace(clips, *overrides):
        for clip in clips:
            server.files.setdefault(clip[:11], video)
        settings = ("videos.sources=['youtube']", f"videos.youtube_url={server.url}/{{id}}")
        return clip_workspace(tmp_path, clips, *settings, *overrides)

    return workspace


def states(steps):
    with steps.workspace.ledger() as ledger:
        return {clip: (each.state, each.reason) for clip, each in ledger.downloads().items()}


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_only_the_right_seconds_are_kept(tmp_path, server, youtube, suffix):
    server.files["-bcdefg_ijk"] = clock_video(tmp_path / f"v{suffix}", 40).read_bytes()
    clips = {start: f"-bcdefg_ijk_{start:06d}_{start + 10:06d}" for start in (0, 8, 23, 33, 90)}
    steps = youtube([*clips.values()])
    steps.fetch()
    for start in (0, 8, 23, 33):
        assert seconds_fetched(steps.workspace, clips[start]) == every_second(
            start, min(start + 10, 40)
        )
    assert states(steps)[clips[90]][0] == "missing"


@pytest.mark.parametrize(("message", "reason"), MESSAGES.items())
def test_curly_apostrophes_mean_the_same(message, reason):
    assert meaning(message.replace("'", "’")) == reason


def test_each_message_gets_its_state(server, youtube):
    refused = {f"video{n:06d}_000000_000010": message for n, message in enumerate(MESSAGES)}
    for clip, message in refused.items():
        server.faults[clip[:11]] = [(400, message)] * 99
    for clip in refused:
        steps = youtube([GOOD, clip], "videos.patience_minutes=0.0001", "videos.workers=1")
        steps.fetch()
        reason = MESSAGES[refused[clip]]
        assert states(steps)[clip] == ("pending" if reason in PENDING else "missing", reason)


def test_unavailable_is_final_only_when_seen_again_while_another_clip_works(server, youtube):
    flaky = "flakyflakyf_000000_000010"
    steps = youtube([GOOD, flaky])
    server.faults[flaky[:11]] = [(400, "Video unavailable")] * 99
    steps.fetch()
    server.faults[GOOD[:11]] = [(400, "Video unavailable")]
    steps.fetch()
    assert states(steps) == {GOOD: ("done", None), flaky: ("pending", "unavailable")}
    steps.fetch()
    assert states(steps)[flaky] == ("missing", "unavailable")


def test_missing_clips_are_retried_by_reason_and_age(server, youtube):
    private, removed = "privatepriv_000000_000010", "removedremo_000000_000010"
    steps = youtube([GOOD, private, removed])
    server.faults[private[:11]] = [(400, "Private video")]
    server.faults[removed[:11]] = [(400, "removed by the uploader")]
    steps.fetch()
    server.requests.clear()
    steps.fetch()
    assert not server.requests
    with closing(sqlite3.connect(steps.workspace.ledger_file)) as database, database:
        database.execute("UPDATE downloads SET updated = updated - 40 * 86400")
    steps.fetch()
    assert outcomes(steps) == {GOOD: "done", private: "done", removed: "removed"}
    assert steps.fetch(retry=True).new == 1


@pytest.mark.parametrize(
    "faults",
    [[(429, "Too Many Requests")] * 4, [None, (429, "Too Many Requests")], [None, "cut"]],
    ids=["429 on the page", "429 on the media", "body cut short"],
)
def test_a_passing_fault_loses_no_clip(server, youtube, faults):
    steps = youtube([GOOD])
    server.faults[GOOD[:11]] = list(faults)
    steps.fetch()
    assert not server.faults[GOOD[:11]]
    assert seconds_fetched(steps.workspace, GOOD) == every_second(8, 18)


def test_throttling_pauses_every_download_and_marks_none_as_gone(server, youtube):
    clips = [f"video{n:06d}_000000_000010" for n in range(30)]
    steps = youtube(clips, "videos.patience_minutes=0.004")
    for clip in clips:
        server.faults[clip[:11]] = [(429, "Too Many Requests")] * 9
    with pytest.raises(VidmtError, match="30 throttled"):
        steps.fetch()
    assert set(states(steps).values()) == {("pending", "throttled")}
    assert len(server.requests) <= 6


def test_a_stall_costs_one_timeout_and_leaves_no_ffmpeg(server, youtube):
    steps = youtube([GOOD], "videos.timeout_seconds=6")
    server.faults[GOOD[:11]] = [None, "stall"]
    with pytest.raises(VidmtError, match="1 timeout"):
        steps.fetch()
    assert len(server.requests) == 2
    time.sleep(0.2)
    assert not [
        p
        for p in psutil.process_iter(["cmdline"])
        if server.url in " ".join(p.info["cmdline"] or [])
    ]
    assert youtube([GOOD]).fetch().fetched == 1


def test_a_corrupt_local_file_falls_through_to_the_next_source(tmp_path, youtube):
    steps = youtube([GOOD], "videos.sources=['clips', 'youtube']")
    (tmp_path / f"clips/{GOOD}.mp4").write_bytes(b"junk")
    steps.fetch()
    assert seconds_fetched(steps.workspace, GOOD) == every_second(8, 18)


def test_the_proxy_is_used_and_the_cookie_file_is_left_alone(tmp_path, server, youtube):
    cookies = "# Netscape HTTP Cookie File\n# mine\n127.0.0.1\tFALSE\t/\tFALSE\t0\tname\tvalue\n"
    (tmp_path / "cookies.txt").write_text(cookies)
    server.files[f"http://127.0.0.1:9/{GOOD[:11]}"] = server.files[GOOD[:11]]
    through = (f"videos.proxy={server.url}", "videos.youtube_url=http://127.0.0.1:9/{id}")
    assert youtube([GOOD], *through, "videos.cookies=cookies.txt").fetch().fetched == 1
    assert (tmp_path / "cookies.txt").read_text() == cookies


def test_a_corpus_may_give_urls(tmp_path, server, youtube):
    url = f"{server.url}/{GOOD[:11]}"
    rows = [{"clip": "../../part", "url": url, "start": 3, "end": 6}, {"clip": "all", "url": url}]
    steps = clip_workspace(tmp_path, rows)
    steps.fetch()
    assert seconds_fetched(steps.workspace, "../../part") == every_second(3, 6)
    assert seconds_fetched(steps.workspace, "all") == every_second(0, 20)
    assert len([*steps.workspace.downloads.glob("*.mp4")]) == 2


def test_the_largest_format_under_the_cap_is_taken_without_audio(tmp_path, server, youtube):
    formats = ""
    for height in (64, 128, 256):
        server.files[f"{height}.mp4"] = clock_video(
            tmp_path / "v.mp4", 20, size=(2 * height, height)
        ).read_bytes()
        formats += (
            f'<Representation id="{height}" codecs="avc1" width="{2 * height}" height="{height}">'
            f"<BaseURL>{height}.mp4</BaseURL></Representation>"
        )
    server.files[f"{GOOD[:11]}.mpd"] = (
        '<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static"><Period>'
        f'<AdaptationSet mimeType="video/mp4">{formats}</AdaptationSet>'
        '<AdaptationSet mimeType="audio/mp4"><Representation id="a" codecs="mp4a.40.2">'
        "<BaseURL>audio.m4a</BaseURL></Representation></AdaptationSet></Period></MPD>"
    ).encode()
    steps = youtube([GOOD], f"videos.youtube_url={server.url}/{{id}}.mpd", "videos.max_height=200")
    steps.fetch()
    assert set(server.requests) == {f"{GOOD[:11]}.mpd", "128.mp4"}
    assert seconds_fetched(steps.workspace, GOOD) == every_second(8, 18)
