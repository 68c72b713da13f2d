from contextlib import closing

import pytest

from tests.support.supervised_world import SupervisedWorld


@pytest.fixture
def world():
    with closing(SupervisedWorld()) as world:
        yield world
