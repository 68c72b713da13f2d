"""Small stories of jobs that share a cluster."""

from tests.simulation.examples import step, trainer
from tests.simulation.sharing.scheduler import Node
from tests.simulation.sharing.simulation import CrowdedStory
from tests.simulation.sharing.stories import gang
from tests.simulation.simulation import Story

ALONE = {"concurrency": {"group": "g", "limit": 1}}

# Each job needs both nodes, and the scheduler gives one to each.
DEADLOCK = CrowdedStory([gang("a", 2), gang("b", 2)], nodes=[Node(1), Node(1)], interleaves=True)
TURNS = Story([step("a", runPolicy=ALONE), trainer(name="b", workers=1, **ALONE)])
