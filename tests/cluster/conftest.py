"""All but one of these files run only under `python -m tests.cluster`, which has their cluster."""

import os
from pathlib import Path

import pytest

from tests.cluster.harness import new_namespace
from tests.cluster.installation import helm_install


def pytest_ignore_collect(collection_path):
    needs_cluster = collection_path.name != "test_requirements.py"
    return needs_cluster != ("MUSTER_TEST_CLUSTER" in os.environ) or None


def pytest_collection_modifyitems(items):
    """The node stories come last, because they leave operators that have crashed and complained."""
    stories = [
        Path(__file__).with_name(f"test_{each}.py") for each in ("nodes", "supervised_training")
    ]
    items.sort(key=lambda item: item.path in stories)


@pytest.fixture(scope="session")
def operator():
    helm_install()


@pytest.fixture
def cluster(background, operator):
    """A namespace for this test alone."""
    with new_namespace(background) as cluster:
        yield cluster
