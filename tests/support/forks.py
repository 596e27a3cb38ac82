"""Commands in forks of a process that has made the slow imports, so that each starts at once."""

import ctypes
import itertools
import json
import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from vidmt import cli

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [__name__, "tests.support.workspaces", "zarr", "torch", "timm", "peft", "matplotlib.figure"]
)
CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "sqlite3.connect")


class Ended(NamedTuple):
    status: int
    stdout: str
    stderr: str


def in_fork(function, *arguments, cwd=None, env=None):
    context = cwd or Path.cwd(), env or dict(os.environ)
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ("out", "err")]
        process = FORKS.Process(target=_redirected, args=(files, *context, function, arguments))
        process.start()
        process.join()
        return Ended(process.exitcode, *(file.read_text() for file in files))


def _redirected(files, cwd, env, function, arguments):
    os.chdir(cwd)
    os.environ.clear()
    os.environ |= env
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    for stream, file in enumerate(files, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), stream)
    function(*arguments)


def command(*arguments, status=0, signal_at=None, bound_by_modes=False):
    """`signal_at` is a signal and n: the command gets it just before its nth change to a folder."""
    ended = in_fork(run_main, [*map(str, arguments)], signal_at, bound_by_modes)
    assert status in (None, ended.status), ended.stderr
    assert "Traceback" not in ended.stderr, ended.stderr
    return ended


def command_json(*arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout)


def run_main(arguments, signal_at=None, bound_by_modes=False):
    if bound_by_modes:
        obey_file_modes()
    if signal_at:
        changes, folder = itertools.count(1), arguments[arguments.index("-C") + 1]

        def strike(event, details):
            if event in CHANGES and folder in str(details[0]) and next(changes) == signal_at[1]:
                os.kill(os.getpid(), signal_at[0])

        sys.addaudithook(strike)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # tests may run as a background job
    sys.argv = ["vidmt", *arguments]
    cli.main()


def obey_file_modes():
    """Give up this process's capabilities, without which root is refused like any user."""
    header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, nothing) == 0
