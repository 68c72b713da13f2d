"""The real `muster` command in a process of its own, and manifests whose pods really run."""

import os
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import yaml

from tests.support.jobs import role
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 240


def script(text, replicas=1, restart="Never", **container):
    """Return a role whose pods run a shell script."""
    return role(replicas, restart, command=["sh", "-c", text], **container)


def write(path, *objects):
    path.write_text(yaml.safe_dump_all(objects))
    return path


class Command:
    """A process with its standard output and error merged. Leaving the `with` block kills it."""

    def __init__(self, *arguments, cwd=ROOT, program=(sys.executable, "-m", "muster"), **variables):
        self.process = subprocess.Popen(
            [*program, *arguments],
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.output = ""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.output)  # pytest shows this if the test has failed.

    def until(self, pattern):
        """Wait until the output matches."""

        def find():
            return re.search(pattern, self.output, re.MULTILINE)

        eventually(lambda: find() or not self._reader.is_alive(), seconds=PATIENCE_SECONDS)
        found = find()
        assert found, f"it ended without printing {pattern}"
        return found

    def wait(self):
        self._reader.join(PATIENCE_SECONDS)
        return self.process.wait(PATIENCE_SECONDS if not self._reader.is_alive() else 0)

    @property
    def status(self):
        return self.process.returncode

    @property
    def summary(self):
        return self.output.rpartition("\n\n")[2]

    def lines_of(self, source):
        return re.findall(rf"^{re.escape(source)} *\| (.*)", self.output, re.MULTILINE)

    def kubectl(self, *arguments):
        """Call the throwaway cluster in the way that `muster run` suggests."""
        suggested = shlex.split(self.until("To look inside: (.*) get pods$")[1])
        return subprocess.check_output([*suggested, "--cache-dir=", *arguments], text=True)

    def _read(self):
        with self.process.stdout as stream:
            for line in stream:
                self.output += line.decode()


def muster(*arguments, **options):
    """Run the command to its end."""
    with Command(*arguments, **options) as command:
        command.wait()
    return command
