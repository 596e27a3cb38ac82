"""Following a page of the manual block by block, as its reader would."""

import doctest
import os
import re
import runpy
import subprocess
import sys
import tempfile
import threading
from collections import deque
from contextlib import chdir, contextmanager
from multiprocessing.connection import Client, Listener
from pathlib import Path

import toml

import vidmt
from tests.support.forks import in_fork, run_main
from tests.support.paths import DOCS, TESTS

# The lines that are left out. Nothing else is.
INSTALLS = r"(comet-env/bin/)?pip install |python -m venv "
MAKE = r"make (demo|test|bench)\b|benchmarks/gpu\.sh"  # the suite itself, or hours of timing
IN_TEST_DEPLOYMENTS = r"vidmt serve\b|prefect worker start "  # they run until they are stopped
IN_TEST_CLUSTER = r"vidmt extract --set extraction\.cluster"
LEFT_OUT = re.compile(
    rf"^({INSTALLS}|{MAKE}|{IN_TEST_DEPLOYMENTS}|{IN_TEST_CLUSTER})(.*\\\n)*.*\n", re.M
)

# The shell's `vidmt`. It has the command run in a fork, which saves seconds of imports each time.
FORWARDER = """#!{python} -IS
import os, sys
from multiprocessing.connection import Client
with Client({address!r}) as test:
    test.send((sys.argv[1:], os.getcwd(), dict(os.environ)))
    status, stdout, stderr = test.recv()
print(stdout, end="")
print(stderr, end="", file=sys.stderr)
sys.exit(status)
"""


def examples(page):
    """The language and text of each block. Those without a language, or in `text`, are output."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)
    return [(language, text) for language, text in blocks if language not in ("", "text")]


def code_blocks(page, language):
    return [text for its_language, text in examples(page) if its_language == language]


def add_settings(folder, settings):
    def merged(old, new):
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return new
        return old | {key: merged(old.get(key), value) for key, value in new.items()}

    file = folder / "vidmt.toml"
    file.write_text(toml.dumps(merged(toml.load(file) if file.exists() else {}, settings)))


class Page:
    """`replace` swaps texts that are too slow or out of reach here, such as a model's name.

    `after` holds functions by command, for what the page has its reader do by hand.
    """

    def __init__(self, file, folder):
        self.examples, self.folder = deque(examples(file)), folder
        self.replace, self.after, self.names = {}, {}, {"vidmt": vidmt}

    def take(self):
        language, text = self.examples.popleft()
        for old, new in self.replace.items():
            text = text.replace(old, str(new))
        return language, text

    def run(self, count=1):
        """Runs the next blocks, and returns what the last one printed."""
        for _ in range(count):
            language, text = self.take()
            with chdir(self.folder):
                printed = getattr(self, language)(text)
        return printed

    def toml(self, text):
        add_settings(self.folder, toml.loads(text))
        vidmt.Pipeline(self.folder)

    def python(self, text):
        exec(text, self.names)

    def pycon(self, text):
        self.python("".join(each.source for each in doctest.DocTestParser().get_examples(text)))

    def sh(self, text):
        with self._on_path() as path:
            shell = ["bash", "-euc", LEFT_OUT.sub("", text).replace(" && ", "; ")]  # for -e
            env = os.environ | {"PATH": path, "HOME": str(self.folder)}
            done = subprocess.run(shell, env=env, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0 and "Traceback" not in done.stderr, f"{text}\n{done.stderr}"
        return done.stdout

    @contextmanager
    def _on_path(self):
        with tempfile.TemporaryDirectory() as programs, Listener(family="AF_UNIX") as listener:
            program = Path(programs, "vidmt")
            program.write_text(FORWARDER.format(python=sys.executable, address=listener.address))
            program.chmod(0o755)
            threading.Thread(target=self._serve, args=(listener,), daemon=True).start()
            yield f"{programs}:{os.environ['PATH']}"
            with Client(listener.address) as server:
                server.send(None)

    def _serve(self, listener):
        while True:
            with listener.accept() as shell:
                if not (call := shell.recv()):
                    return
                arguments, cwd, env = call
                try:
                    ended = in_fork(_on_loopback, arguments, cwd=cwd, env=env)
                    if not ended.status and arguments[0] in self.after:
                        self.after[arguments[0]]()
                except Exception as error:
                    ended = 1, "", repr(error)
                shell.send(tuple(ended))


def _on_loopback(arguments):
    runpy.run_path(TESTS / "support/watch/sitecustomize.py")
    run_main(arguments)


@contextmanager
def following(name, folder):
    """Fails unless every block of the page is taken."""
    page = Page(DOCS / name, folder)
    yield page
    assert not page.examples
