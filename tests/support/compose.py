"""docker-compose.yml's services, with their own commands and variables, as local processes."""

import json
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.conftest import need
from tests.support.services import environment, free_port, postgres, running, wait_for

FILE = Path(__file__).parents[2] / "docker-compose.yml"
PASSWORDS = {"POSTGRES_PASSWORD": "p@ss/w:rd #1", "PREFECT_PASSWORD": "another"}


def compose_config(variables):
    need(shutil.which("docker-compose"), "docker-compose")
    command = ["docker-compose", "--file", FILE, "--env-file", "/dev/null", "--profile", "gpu"]
    command += ["config", "--format", "json"]
    return subprocess.run(command, env=environment(**variables), capture_output=True, text=True)


@contextmanager
def composed(workspace, folder):
    """Yields the clients' environment once all of them are healthy."""
    services = json.loads(compose_config({**PASSWORDS, "VIDMT_WORKSPACE": str(workspace)}).stdout)[
        "services"
    ]
    database, api = free_port(), free_port()

    def localised(name):
        text = json.dumps(services[name])
        for theirs, ours in {
            '"5432"': f'"{database}"',
            '"4200"': f'"{api}"',
            "server:4200": f"127.0.0.1:{api}",
            "127.0.0.1:4200": f"127.0.0.1:{api}",
            '"8080"': f'"{(health := free_port())}"',
            "127.0.0.1:8080": f"127.0.0.1:{health}",
            '"database"': '"127.0.0.1"',
            '"0.0.0.0"': '"127.0.0.1"',
            '"/workspace"': json.dumps(str(workspace)),
            '"/home/vidmt': f'"{folder}',
        }.items():
            text = text.replace(theirs, ours)
        service = json.loads(text)
        variables = {key: value for key, value in service["environment"].items() if value}
        return service, environment(**variables, PREFECT_HOME=str(folder / name))

    def wait_until_healthy(service, env):
        check = service["healthcheck"]["test"][1:]
        wait_for(
            lambda: not subprocess.run(check, env=env, capture_output=True).returncode, pause=2
        )

    with ExitStack() as stack:

        def start(name):
            service, env = localised(name)
            stack.enter_context(
                running(service["command"], folder / f"{name}.log", env=env, cwd=folder)
            )
            return service, env

        service, env = localised("database")
        keys = ("POSTGRES_USER", "POSTGRES_PASSWORD", "POSTGRES_DB")
        stack.enter_context(postgres(database, *map(env.get, keys)))
        wait_until_healthy(service, env)
        wait_until_healthy(*start("server"))
        for service, client in map(localised, ["register", "register-gpu"]):
            subprocess.run(service["command"], env=client, cwd=folder, check=True)
        for worker in [start("worker"), start("gpu-worker")]:
            wait_until_healthy(*worker)
        yield client
