"""Proxies, pacing, bans, formats and the mirror's index, against loopback servers."""

import os
import subprocess
import time

import av
import httpx
import pytest

from tests.support.archives import tar_of
from tests.support.server import SocksProxy
from tests.support.videos import clock_video, every_second, seconds_fetched
from tests.support.workspaces import clip_workspace, outcomes
from vidmt.config import VideoSettings
from vidmt.errors import VidmtError

pytestmark = pytest.mark.usefixtures("ffmpeg")

CLIP = "goodgoodgoo_000008_000018"


def on_youtube(folder, server, clips, *overrides, suffix=""):
    settings = ("videos.sources=['youtube']", f"videos.youtube_url={server.url}/{{id}}{suffix}")
    return clip_workspace(folder, clips, *settings, *overrides)


def convert(video, *arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-i", video, *arguments], check=True)


@pytest.mark.parametrize(
    ("suffix", "in_settings"), [(".mp4", True), (".mp4", False), (".m3u8", True), (".mpd", True)]
)
def test_nothing_goes_round_a_socks_proxy(tmp_path, server, monkeypatch, suffix, in_settings):
    web = tmp_path / "web"
    web.mkdir()
    options = {".m3u8": ["-hls_list_size", "0", "-hls_base_url", f"{server.url}/"]}.get(suffix, [])
    convert(
        clock_video(tmp_path / "v.mp4", 30), "-c", "copy", *options, web / f"{CLIP[:11]}{suffix}"
    )
    server.files |= {file.name: file.read_bytes() for file in web.iterdir()}
    with SocksProxy(server) as proxy:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        if not in_settings:
            monkeypatch.setenv("ALL_PROXY", proxy.url)
        setting = [f"videos.proxy={proxy.url}"] * in_settings
        steps = on_youtube(tmp_path, server, [CLIP], *setting, suffix=suffix)
        steps.fetch()
    assert server.client_ports == proxy.ports
    assert seconds_fetched(steps.workspace, CLIP) == every_second(8, 18)
    assert "chunk-stream0-00006.m4s" not in server.requests  # DASH's seconds 25 to 30


def test_captions_and_the_mirror_use_a_socks_proxy_too(tmp_path, server):
    server.files["c.csv"] = b"clip,source\na,x\n"
    with SocksProxy(server) as proxy:
        settings = (f"videos.proxy={proxy.url}", f"corpus.test={server.url}/c.csv")
        assert "a" in clip_workspace(tmp_path, "b", *settings).corpus.clips
    assert server.client_ports == proxy.ports


def test_the_relay_serves_only_its_own_addresses_and_only_with_its_password():
    from vidmt.pipeline.data.sources.relay import Relay

    with Relay(opener=None) as relay:
        address, proxy = relay.address_for("http://127.0.0.1:9/v"), relay.environment["http_proxy"]
        assert httpx.get(address, trust_env=False).status_code == 407
        assert httpx.get("http://127.0.0.1:9/v", proxy=proxy).status_code == 404


def test_youtube_alone_is_paced_by_default():
    from vidmt.pipeline.data.sources.sites import pause_seconds, site_of

    def pause(host, **settings):
        return pause_seconds(site_of(f"https://{host}/watch?v=x"), VideoSettings(**settings))

    assert all(5 <= pause(host) <= 10 for host in ("www.youtube.com", "YouTu.be", "m.youtube.com"))
    assert pause("youtube.com.example") == pause("youtube.com@127.0.0.1") == 0
    assert (pause("youtu.be", pace_seconds=0), pause("127.0.0.1", pace_seconds=2)) == (0, 2)


def test_paced_downloads_come_one_at_a_time_with_a_pause_between(tmp_path, server, monkeypatch):
    from vidmt.pipeline.data.sources import web

    class Clock:
        monotonic = staticmethod(lambda: 0)
        sleep = staticmethod(lambda seconds: server.requests.append(seconds))

    monkeypatch.setattr(web, "time", Clock)
    clips = [f"video{n:06d}_000000_000002" for n in range(3)]
    server.files |= dict.fromkeys(
        (c[:11] for c in clips), clock_video(tmp_path / "v.mp4", 2).read_bytes()
    )
    assert on_youtube(tmp_path, server, clips, "videos.pace_seconds=7").fetch().fetched == 3
    events = [each for n, each in enumerate(server.requests) if server.requests[n - 1] != each]
    assert events == [clips[0][:11], 7, clips[1][:11], 7, clips[2][:11]]


def test_a_ban_stops_this_fetch_and_the_next_until_it_is_retried(tmp_path, server, monkeypatch):
    clips = [f"video{n:06d}_000000_000002" for n in range(3)]
    video = clock_video(tmp_path / "v.mp4", 2).read_bytes()
    server.files |= dict.fromkeys((clip[:11] for clip in clips), video)
    for clip in clips:
        server.faults[clip[:11]] = [(400, "Video unavailable. This content isn't available.")]
    steps = on_youtube(tmp_path, server, clips, "videos.workers=1")
    for _ in range(2):
        with pytest.raises(VidmtError, match="no clip could be fetched"):
            steps.fetch()
        assert len(server.requests) == 1
    assert set(outcomes(steps).values()) == {"blocked"}

    with monkeypatch.context() as later:
        now = time.time()
        later.setattr(time, "time", lambda: now + 8 * 86400)
        with pytest.raises(VidmtError, match="no clip could be fetched"):
            steps.fetch()
    assert len(server.requests) == 2
    server.faults.clear()
    assert steps.fetch(retry=True).fetched == 3
    server.files[CLIP[:11]] = clock_video(tmp_path / "v.mp4", 20).read_bytes()
    assert on_youtube(tmp_path, server, [*clips, CLIP]).fetch().new == 1


def test_an_upscaled_format_is_never_taken(tmp_path, server):
    formats = ""
    for name, height in {"133": 64, "136-sr": 128}.items():
        video = clock_video(tmp_path / "v.mp4", 20, size=(2 * height, height))
        server.files[f"{name}.mp4"] = video.read_bytes()
        formats += (
            f'<Representation id="{name}" codecs="avc1" width="{2 * height}" height="{height}">'
            f"<BaseURL>{name}.mp4</BaseURL></Representation>"
        )
    server.files[f"{CLIP[:11]}.mpd"] = (
        '<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static"><Period>'
        f'<AdaptationSet mimeType="video/mp4">{formats}</AdaptationSet></Period></MPD>'
    ).encode()
    on_youtube(tmp_path, server, [CLIP], suffix=".mpd").fetch()
    assert set(server.requests) == {f"{CLIP[:11]}.mpd", "133.mp4"}


@pytest.mark.parametrize(
    ("pixels", "tags"),
    [
        ("yuv420p10le", "bt2020 smpte2084 bt2020nc"),
        ("yuv420p10le", "bt2020 arib-std-b67 bt2020nc"),
        ("yuv420p", "bt709 bt709 bt709"),
    ],
)
def test_a_cut_keeps_its_depth_and_colours_and_has_frames_to_skip(tmp_path, server, pixels, tags):
    def first_frame(file):
        with av.open(str(file)) as container:
            frame = next(container.decode(video=0))
        return frame.format.name, frame.color_primaries, frame.color_trc, frame.colorspace

    names = ("-color_primaries", "-color_trc", "-colorspace")
    options = [word for pair in zip(names, tags.split(), strict=True) for word in pair]
    convert(clock_video(tmp_path / "v.mp4", 20), "-pix_fmt", pixels, *options, tmp_path / "in.mp4")
    server.files[CLIP[:11]] = (tmp_path / "in.mp4").read_bytes()
    steps = on_youtube(tmp_path, server, [CLIP])
    steps.fetch()
    [cut] = steps.workspace.downloads.glob("*.mp4")
    assert first_frame(cut) == first_frame(tmp_path / "in.mp4")
    with av.open(str(cut)) as container:
        container.streams.video[0].codec_context.skip_frame = "NONREF"
        assert sum(1 for _ in container.decode(video=0)) <= 30  # of 100


def test_only_archives_that_the_index_names_for_a_wanted_clip_are_streamed(
    tmp_path, server, shared
):
    index = (shared / "vatex/mirror-val.txt").read_text()
    actions = dict(block.split(":\n") for block in index.split("\n\nval/")[1:])
    holding = ["massaging person's head", "passing American football (in game)"]
    clips = [actions[action].split()[0].removesuffix(".mp4") for action in holding]
    video = clock_video(tmp_path / "v.mp4", 10).read_bytes()
    server.files["600/annotations/val.txt"] = index.encode()
    names = [f"{action}.tar.gz" for action in [*actions, "not in the index"]]
    server.files["600/val/k600_val_path.txt"] = "\n".join(f"http://h/{n}" for n in names).encode()
    server.files |= {f"600/val/{name}": tar_of({}) for name in names}
    server.files[f"600/val/{holding[0]}.tar.gz"] = tar_of({f"./{clips[0]}.mp4": video})
    server.files[f"600/val/{holding[1]}.tar.gz"] = tar_of({f"./{clips[1]}.mp4": b""})
    settings = ("videos.sources=['kinetics-mirror']", f"videos.mirror_url={server.url}/600/val/")
    steps = clip_workspace(tmp_path, [*clips, CLIP], *settings)
    for expected in ([*holding, "not in the index"], []):
        server.requests.clear()
        steps.fetch()
        streamed = {name for name in server.requests if name.endswith(".tar.gz")}
        assert streamed == {f"600/val/{action}.tar.gz" for action in expected}
    assert outcomes(steps) == {clips[0]: "done", clips[1]: "corrupt", CLIP: "not_found"}
