"""Real servers on loopback, as processes that a test starts and ends."""

import json
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from huggingface_hub.constants import HF_HOME

from tests.conftest import need

BIN = Path(sys.executable).parent
NOWHERE = "http://127.0.0.1:9"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=240, pause=0.5):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError):
            if result := condition():
                return result
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)


def environment(**more):
    return os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "DO_NOT_TRACK": "1", **more}


@contextmanager
def running(command, log, **options):
    """Ends the process and all that it started."""
    with log.open("a") as out:
        process = psutil.Popen([*map(str, command)], stdout=out, stderr=out, **options)
    try:
        yield process
    finally:
        kill_tree(process)
        print(f"--- {log.name}\n{log.read_text()[-3000:]}")


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        if isinstance(process, psutil.Popen):
            process.wait()


@contextmanager
def s3_server(folder):
    """Yields the environment that leads to it. It has the bucket `lab`."""
    port = free_port()
    with running([BIN / "moto_server", "-H", "127.0.0.1", "-p", port], folder / "s3.log"):
        wait_for(lambda: httpx.put(f"http://127.0.0.1:{port}/lab").is_success, pause=0.1)
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@contextmanager
def postgres(port, user, password, database):
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    need(programs or shutil.which("initdb"), "PostgreSQL")
    tools = (programs[-1] if programs else Path(shutil.which("initdb"))).parent
    owner = pwd.getpwnam("nobody").pw_uid if os.getuid() == 0 else None  # it refuses root
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        folder, as_owner = Path(scratch), {"user": owner, "cwd": scratch}
        os.chown(folder, owner or -1, -1)
        (folder / "password").write_text(password)
        initdb = [tools / "initdb", "data", "-U", user, "--pwfile=password", "-A", "scram-sha-256"]
        subprocess.run([*initdb, "-E", "UTF8", "-N"], check=True, capture_output=True, **as_owner)
        server = [tools / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with running(server, folder / "postgres.log", **as_owner) as process:
            create = [tools / "createdb", "-h", "127.0.0.1", "-p", str(port), "-U", user, database]
            secret = environment(PGPASSWORD=password)
            wait_for(lambda: not subprocess.run(create, env=secret, capture_output=True).returncode)
            yield
            process.send_signal(signal.SIGINT)
            process.wait()


@contextmanager
def ray_cluster(folder, variables):
    """Yields the address, the second node's process, and the variables that a driver needs."""
    variables = variables | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then keeps to loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_memory_monitor_refresh_ms": "0",
    }
    # Without this file in its home, Ray's head asks cloud metadata services where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("max_workers: 1")
    confined = {"HOME": str(folder), "HF_HOME": HF_HOME}
    confined |= {"http_proxy": NOWHERE, "no_proxy": "127.0.0.1,localhost"}
    confined |= {"HF_HUB_OFFLINE": "1"}  # the weights are cached by now
    report = folder / "ray.json"
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # a socket's path must be short
        command = [sys.executable, Path(__file__).with_name("two_nodes.py"), report]
        variables["RAY_TMPDIR"] = scratch
        with running(command, folder / "ray.log", env=environment(**variables, **confined)) as ray:
            wait_for(lambda: report.exists() or ray.poll() is not None)
            address, second = json.loads(report.read_text())
            yield address, psutil.Process(second), variables
