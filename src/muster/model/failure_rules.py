"""Failure rules: which failures each entry of `failureRules` matches.

A kind's own rules, such as `podFailurePolicy`, are read into the same `FailureMatcher`. What an
action leads to is in `plan/failures/verdicts.py`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from muster.api.pods import Pod
from muster.api.policy import FailureAction, FailureRule, RunPolicy
from muster.api.status import Failure

Action = Literal[FailureAction, "FailReplica", "Ignore"]
"""`Ignore` is a free retry that even a `backoffLimit` of 0 allows."""


@dataclass(frozen=True)
class FailureMatcher:
    source: str
    """The rule's place in the manifest, such as `failureRules[0]`."""
    matches: Callable[[Failure, Pod], bool]
    action: Action
    avoid_node: bool = False
    reasons: Sequence[str] = ()
    """The reasons that the rule names. A rule that names none may match any but `Diverged`."""
    log_contains: Sequence[str] = ()
    """If there are any, the rule matches only a failure whose log has one of these texts."""

    def applies_to(self, failure: Failure, pod: Pod, in_log: frozenset[str]) -> bool:
        if failure.reason == "Diverged" and failure.reason not in self.reasons:
            return False
        has_text = not self.log_contains or not in_log.isdisjoint(self.log_contains)
        return has_text and self.matches(failure, pod)


def of_policy(policy: RunPolicy) -> Iterator[FailureMatcher]:
    for position, rule in enumerate(policy.failure_rules or ()):
        source, matches = f"failureRules[{position}]", partial(_matches, rule)
        yield FailureMatcher(
            source, matches, rule.action, rule.avoid_node, rule.reasons, rule.log_contains
        )


def _matches(rule: FailureRule, failure: Failure, pod: Pod) -> bool:
    return (
        (not rule.exit_codes or failure.effective_code in rule.exit_codes)
        and (not rule.reasons or failure.reason in rule.reasons)
        and (not rule.roles or failure.role.lower() in map(str.lower, rule.roles))
    )
