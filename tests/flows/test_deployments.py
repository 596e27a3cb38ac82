"""Schedules, triggers and work pools, with real Prefect servers and workers."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.conftest import need
from tests.support.compose import FILE, PASSWORDS, compose_config, composed
from tests.support.services import NOWHERE, running, wait_for
from tests.support.videos import clock_video
from tests.support.workspaces import COMMAND, clip_workspace, pipeline_in, vidmt, word_workspace
from vidmt import open_features
from vidmt.pipeline.features.importing import import_features
from vidmt.pipeline.freshness import Freshness
from vidmt.pipeline.translation.train.loop import TrainingLoop
from vidmt.storage.store import Part, part_folders

PROXY = "http://me:c4n4ry-word@127.0.0.1:9"


class Api(httpx.Client):
    def post(self, *arguments, **options):
        """A busy server says 503, and Prefect's own client then asks again too."""
        while (response := super().post(*arguments, **options, timeout=60)).status_code == 503:
            time.sleep(0.2)
        return response.raise_for_status()

    def deployments(self):
        flows = {each["id"]: each["name"] for each in self.post("flows/filter").json()}
        return {flows[each["flow_id"]]: each for each in self.post("deployments/filter").json()}

    def runs(self, flow):
        """Those that have begun, oldest first. None may fail."""
        wanted = {"flows": {"name": {"any_": [flow]}}, "sort": "START_TIME_ASC"}
        runs = [r for r in self.post("flow_runs/filter", json=wanted).json() if r["start_time"]]
        assert not [run["state"] for run in runs if run["state_type"] in ("FAILED", "CRASHED")]
        return runs

    def completed(self, flow):
        return [run for run in self.runs(flow) if run["state_type"] == "COMPLETED"]

    def refreshes(self):
        events = {"event": {"name": ["vidmt.features.refreshed"]}, "order": "ASC"}
        found = self.post("events/filter", json={"filter": events}).json()["events"]
        return [each["payload"]["changed"] for each in found]


def append_settings(folder, text):
    with (folder / "vidmt.toml").open("a") as settings:
        settings.write(text)


def test_a_clip_comes_back_and_the_schedule_extracts_it_and_sets_off_training(tmp_path):
    folder = tmp_path / "work"
    clip_workspace(folder, "abcde")
    append_settings(folder, "[study]\ntwin = false\n")
    for start, clip in enumerate("abcd"):
        clock_video(folder / f"clips/{clip}.mp4", 2, start)
    with composed(folder, tmp_path) as env:
        assert httpx.post(f"{env['PREFECT_API_URL']}/flows/filter").status_code == 401
        api = Api(base_url=env["PREFECT_API_URL"], auth=("admin", PASSWORDS["PREFECT_PASSWORD"]))

        def deploy(*settings, workspace=folder):
            command = [COMMAND, "deploy", "-C", workspace, *(f"--set={s}" for s in settings)]
            return subprocess.run(command, env=env, capture_output=True, text=True)

        # The whole job, whose extraction and training go to the other pool.
        api.post(f"deployments/{api.deployments()['vidmt-run']['id']}/create_flow_run", json={})
        wait_for(lambda: api.completed("vidmt-run"))
        for stage in ("vidmt-extract", "vidmt-train"):
            assert [run["work_pool_name"] for run in api.completed(stage)] == ["vidmt-gpu"]
        first = pipeline_in(folder).workspace.runs.find()

        clock_video(folder / "clips/e.mp4", 2, 9)
        assert deploy("refresh.cron=* * * * * */20").returncode == 0
        wait_for(lambda: len(api.completed("vidmt-train")) >= 2)
        latest = pipeline_in(folder).workspace.runs.find()
        assert latest != first
        assert latest.evaluation("dev").exists()
        parts = part_folders(open_features(folder, "appearance").folder)
        assert [[*Part(part).clips] for part in parts] == [[*"abcd"], ["e"]]

        wait_for(lambda: api.refreshes()[-1] == 0)
        asked = api.refreshes().count(1)
        assert deploy().returncode == 0
        assert api.deployments()["vidmt-refresh"]["schedules"] == []
        wait_for(lambda: len(api.completed("vidmt-train")) >= 1 + asked)
        trainings = {"flows": {"name": {"any_": ["vidmt-train"]}}}
        assert api.post("flow_runs/count", json=trainings).json() == 1 + asked
        assert len(pipeline_in(folder).workspace.runs.all()) == 2
        artifacts = api.post("artifacts/latest/filter").json()
        assert {each["key"] for each in artifacts} == {"coverage", "report"}

        clip_workspace(namesake := tmp_path / "other/work", "a")
        assert "set deployment.name" in deploy(workspace=namesake).stderr


def test_serve_needs_no_server_and_overlapping_runs_queue(tmp_path, hosts_contacted):
    folder, log = word_workspace(tmp_path / "my words"), tmp_path / "serve.log"
    append_settings(folder, "[study]\ntwin = false\n[refresh]\ncron = '0 3 29 2 *'\n")
    command = [COMMAND, "serve", "-C", folder, "--port", "0", f"--set=videos.proxy={PROXY}"]
    with running(command, log, env=os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "2"}) as process:
        address = wait_for(lambda: re.search(r"Serving my-words at (\S+),", log.read_text()))[1]
        assert "<title>Prefect" in httpx.get(address, follow_redirects=True).text
        foreign = httpx.get(f"{address}/api/health", headers={"Origin": "http://example.org"})
        assert "access-control-allow-origin" not in foreign.headers
        assert httpx.post(f"{address}/api/flows/filter").status_code == 401
        login = Path(wait_for(lambda: re.search(r"password in (.+)", log.read_text()))[1])
        assert login.stat().st_mode & 0o077 == 0
        api = Api(base_url=f"{address}/api", auth=tuple(login.read_text().strip().split(":")))
        refresh = api.deployments()["vidmt-refresh"]
        assert refresh["schedules"][0]["schedule"]["cron"] == "0 3 29 2 *"
        for _ in range(2):
            api.post(f"deployments/{refresh['id']}/create_flow_run", json={})
        wait_for(lambda: len(api.completed("vidmt-refresh")) == 2 and api.completed("vidmt-train"))
        earlier, later = api.completed("vidmt-refresh")
        assert earlier["end_time"] <= later["start_time"]
        assert len(pipeline_in(folder).workspace.runs.all()) == 1
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert "Traceback" not in log.read_text()
    written = [log, *(file for file in (folder / ".prefect").iterdir() if file.is_file())]
    assert [file for file in written if b"c4n4ry" in file.read_bytes()] == []
    assert hosts_contacted() == {"127.0.0.1"}


def test_the_compose_file_has_no_default_password_and_keeps_to_loopback(tmp_path):
    variables = {**PASSWORDS, "VIDMT_WORKSPACE": str(tmp_path)}
    for name in variables:
        assert name in compose_config(variables | {name: ""}).stderr
    services = json.loads(compose_config(variables).stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    unchecked = {name for name, each in services.items() if "healthcheck" not in each}
    assert unchecked == {"register", "register-gpu"}
    assert "deployment.extract_pool=vidmt-gpu" in services["register-gpu"]["command"]


@pytest.mark.parametrize(
    ("command", "api", "cause"),
    [
        (["deploy"], "", "set PREFECT_API_URL"),
        (["deploy"], f"{NOWHERE}/api", "PREFECT_API_URL cannot be used"),
        (["deploy", f"--set=videos.proxy={PROXY}"], f"{NOWHERE}/api", "put it in vidmt.toml"),
        (["serve", "--set=refresh.timezone=Paris"], "", "not a time zone"),
        (["serve", "--port=0", "--set=refresh.cron=daily"], "", "refresh.cron = 'daily'"),
    ],
)
def test_what_cannot_be_deployed_is_named(tmp_path, monkeypatch, command, api, cause):
    clip_workspace(tmp_path, "a")
    monkeypatch.setenv("PREFECT_API_URL", api)
    assert cause in vidmt(*command, "-C", tmp_path, status=1).stderr


def add_objects(folder, *clips):
    for clip in clips:
        np.save(folder / f"objects/{clip}.npy", np.ones((1, 3, 16)))
    import_features(pipeline_in(folder).workspace, "objects", folder / "objects")


def test_small_changes_add_up_until_they_call_for_training(tmp_path):
    steps = pipeline_in(word_workspace(tmp_path), "refresh.min_change=0.03")
    assert Freshness(steps.inputs).share == 1
    Freshness(steps.inputs).mark_trained()
    add_objects(tmp_path, "train0", "test1", "of-no-split")  # one new, one changed
    freshness = Freshness(steps.inputs)
    assert (freshness.changed, freshness.share, freshness.calls_for_training) == (2, 2 / 69, False)
    add_objects(tmp_path, "dev5")
    assert Freshness(steps.inputs).calls_for_training
    assert Freshness(steps.with_settings({"training.seed": 1}).inputs).share == 1


def test_a_training_keeps_its_clips_while_more_arrive(tmp_path, monkeypatch):
    undisturbed, busy = (pipeline_in(word_workspace(tmp_path / name)) for name in ("still", "busy"))
    undisturbed.train()
    complete = TrainingLoop.complete

    def complete_after_a_refresh(*arguments):
        add_objects(tmp_path / "busy", *(f"train{number}" for number in range(30)))
        return complete(*arguments)

    monkeypatch.setattr(TrainingLoop, "complete", complete_after_a_refresh)
    busy.train()
    weights = [each.workspace.runs.find().weights.read_bytes() for each in (undisturbed, busy)]
    assert weights[0] == weights[1]


def test_a_deployment_waits_for_another_writer(tmp_path):
    workspace = pipeline_in(word_workspace(tmp_path)).workspace
    blocking = replace(workspace, blocking=True)
    with ThreadPoolExecutor() as threads:
        with workspace.writing_features():
            waiting = threads.submit(import_features, blocking, "objects", tmp_path / "objects")
            with pytest.raises(TimeoutError):
                waiting.result(timeout=0.5)
        assert waiting.result().unchanged == 68


def test_the_image_makes_its_user_even_if_the_id_is_roots(tmp_path):
    need(os.getuid() == 0 and shutil.which("useradd"), "useradd, as root")
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (tmp_path / "etc/group").write_text("root:x:0:\n")
    (tmp_path / "home").mkdir()
    (options,) = re.findall(r"RUN useradd (.*) \\", FILE.with_name("Dockerfile").read_text())
    command = f"useradd --prefix {tmp_path} {options}"
    subprocess.run(command, shell=True, check=True, env=os.environ | {"USER_ID": "0"})
    assert re.search(r"^vidmt:.*?:0:", (tmp_path / "etc/passwd").read_text(), re.M)
