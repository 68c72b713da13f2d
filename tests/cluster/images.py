"""The images, built without a daemon or a registry."""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from muster.local.errors import LocalError
from tests.cluster.supplies import REPOSITORY

HERE = Path(__file__).parent
BASE = "localhost/base:test"
KUBECTL = "localhost/kubectl-delivery:test"
OPERATOR = "localhost/muster:test"
NO_PYTHON = "localhost/no-python:test"
NO_SHELL = "localhost/no-shell:test"


def build(base_files, wheels, programs):
    on_base = f"--build-arg=BASE={BASE}"
    _build(BASE, base_files, f"--file={HERE}/base.Dockerfile")
    _build(KUBECTL, programs, f"--file={HERE}/kubectl.Dockerfile", on_base)
    _build(OPERATOR, REPOSITORY, f"--volume={wheels}:/wheels:ro", on_base)
    for image, name in (NO_PYTHON, "sh"), (NO_SHELL, "true"):
        bare = f"--file={HERE}/bare.Dockerfile"
        _build(image, base_files, bare, f"--build-arg=SECOND_NAME={name}")


def load(runtimes):
    """Hand them to the containerd at each of these sockets."""
    for image in (BASE, KUBECTL, OPERATOR, NO_PYTHON, NO_SHELL):
        with tempfile.NamedTemporaryFile() as archive, ThreadPoolExecutor() as threads:
            _buildah("push", image, f"docker-archive:{archive.name}:{image}")
            list(threads.map(partial(_import, archive.name), runtimes))


def _import(archive, runtime):
    _run("ctr", f"--address={runtime}", "--namespace=k8s.io", "images", "import", archive)


def _build(image, context, *flags):
    _buildah("build", "--isolation=chroot", "--pull-never", f"--tag={image}", *flags, context)


def _buildah(*arguments):
    _run("buildah", "--storage-driver=overlay", *arguments)


def _run(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise LocalError(f"`{' '.join(map(str, command))}` failed:\n{done.stdout}")
