"""What a plan can ask about Kueue. Each answer costs requests, so it is read only when needed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum, auto

from muster.api.kueue import PriorityClass, ResourceFlavor

# No watch reports that a permission was granted, a class was created or Kueue was reconfigured.
ASK_AGAIN = timedelta(seconds=10)


class Question(Enum):
    WORKLOAD = auto()
    """Is Kueue installed, and what is the job's Workload now? Every other question includes it."""
    FLAVORS = auto()
    """What are the ResourceFlavors that the Workload was admitted with?"""
    PRIORITY = auto()
    """What is the job's priority class?"""
    INTEGRATION = auto()
    """Does Kueue's own integration handle this job?"""


class UnansweredError(Exception):
    """Ends a plan early. The reconciler reads the answer, and plans again."""

    def __init__(self, question: Question) -> None:
        self.question = question


@dataclass(frozen=True)
class KueueAnswers:
    api_version: str = ""
    """The version in which Workloads are being watched. It is empty until Kueue has been found."""
    errors: Mapping[Question, str] = field(default_factory=dict)
    """Each question that this reconcile has asked, with the reason (if any) why it failed."""
    flavors: Mapping[str, ResourceFlavor] = field(default_factory=dict)
    priority_class: PriorityClass | None = None
    has_integration: bool = False

    def ask(self, question: Question) -> str:
        """Make sure that the fields hold the answer, or else return why they do not."""
        if question not in self.errors:
            raise UnansweredError(question)
        return self.errors[question]
