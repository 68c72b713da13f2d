"""What makes a BatchJob impossible to run."""

from collections.abc import Callable, Iterator
from typing import Any

from muster.api.indexes import Indexes
from muster.api.problems import Problem, did_you_mean
from muster.kinds.batch.spec import Spec, SuccessPolicyRule
from muster.model.job import Job, all_containers
from muster.model.kind import Kind, Rule
from muster.model.validation import LONGEST_NAME

_INDEXED = "(has(self.completionMode) && self.completionMode == 'Indexed')"
_QUEUE = "(!has(self.completions) && has(self.parallelism))"
_SIZE = "(has(self.completions) ? self.completions : 1)"
_RESTART = "self.?template.?spec.?restartPolicy.orValue('')"
_ALL_RULES = "!has(self.podFailurePolicy) || self.podFailurePolicy.rules.all"
_GROUP = "self.runPolicy.?restartScope.orValue('') == 'Group'"

# Each rule is written twice: in CEL for the API server, and in Python for files and the operator.
_CONSTRAINTS: list[tuple[Rule, Callable[[Spec], object]]] = [
    (
        Rule(
            ".template.spec.restartPolicy",
            "must be Never or OnFailure",
            f"{_RESTART} in ['Never', 'OnFailure']",
        ),
        lambda spec: spec.restart_policy in ("Never", "OnFailure") or not spec.template.get("spec"),
    ),
    (
        Rule(".completions", "is required in an Indexed job", f"!({_INDEXED} && {_QUEUE})"),
        lambda spec: not (spec.indexed and spec.is_work_queue),
    ),
    (
        Rule(
            ".backoffLimitPerIndex",
            "needs completionMode Indexed and restartPolicy Never",
            f"!has(self.backoffLimitPerIndex) || ({_INDEXED} && {_RESTART} == 'Never')",
        ),
        lambda spec: (
            spec.backoff_limit_per_index is None or (spec.indexed and not spec.kubelet_may_retry())
        ),
    ),
    (
        Rule(
            ".maxFailedIndexes",
            "needs backoffLimitPerIndex",
            "!has(self.maxFailedIndexes) || has(self.backoffLimitPerIndex)",
        ),
        lambda spec: spec.max_failed_indexes is None or spec.backoff_limit_per_index is not None,
    ),
    (
        Rule(
            ".podFailurePolicy",
            "needs restartPolicy Never",
            f"!has(self.podFailurePolicy) || {_RESTART} == 'Never'",
        ),
        lambda spec: not (spec.pod_failure_policy and spec.kubelet_may_retry()),
    ),
    (
        Rule(
            ".podFailurePolicy.rules",
            "must each have either onExitCodes or onPodConditions",
            f"{_ALL_RULES}(r, "
            "has(r.onExitCodes) != (has(r.onPodConditions) && size(r.onPodConditions) > 0))",
        ),
        lambda spec: all(
            bool(rule.on_exit_codes) != bool(rule.on_pod_conditions) for rule in spec.failure_rules
        ),
    ),
    (
        Rule(
            ".podFailurePolicy.rules",
            "can say FailIndex only beside backoffLimitPerIndex",
            f"has(self.backoffLimitPerIndex) || {_ALL_RULES}(r, r.action != 'FailIndex')",
        ),
        lambda spec: (
            spec.backoff_limit_per_index is not None
            or all(rule.action != "FailIndex" for rule in spec.failure_rules)
        ),
    ),
    (
        Rule(
            ".podReplacementPolicy",
            "must be Failed beside a podFailurePolicy, which needs the pod's last word",
            "!has(self.podFailurePolicy) "
            "|| self.?podReplacementPolicy.orValue('Failed') == 'Failed'",
        ),
        lambda spec: not spec.pod_failure_policy or spec.pod_replacement_policy in (None, "Failed"),
    ),
    (
        Rule(
            ".successPolicy",
            "needs completionMode Indexed",
            f"!has(self.successPolicy) || {_INDEXED}",
        ),
        lambda spec: not spec.success_policy or spec.indexed,
    ),
    (
        Rule(
            ".runPolicy.successRules",
            "cannot stand beside a successPolicy, or in a work queue",
            f"!has(self.runPolicy.successRules) || !(has(self.successPolicy) || {_QUEUE})",
        ),
        lambda spec: (
            spec.run_policy.success_rules is None or not (spec.success_policy or spec.is_work_queue)
        ),
    ),
    (
        Rule(
            ".runPolicy.restartScope",
            "can be Group only in an Indexed job that runs all its indexes at once, "
            "with no backoffLimitPerIndex",
            f"!({_GROUP}) || ({_INDEXED} && !has(self.backoffLimitPerIndex) "
            f"&& self.?parallelism.orValue(1) >= {_SIZE})",
            binds_edits=True,
        ),
        lambda spec: (
            spec.run_policy.restart_scope != "Group"
            or (spec.indexed and spec.backoff_limit_per_index is None and spec.at_once >= spec.size)
        ),
    ),
    (
        Rule(
            ".runPolicy.serviceScope",
            "can be Group only in an Indexed job, whose pods have host names",
            f"self.runPolicy.?serviceScope.orValue('') != 'Group' || {_INDEXED}",
        ),
        lambda spec: spec.run_policy.service_scope != "Group" or spec.indexed,
    ),
    (
        Rule(
            ".selector",
            "is not supported, nor is manualSelector: a BatchJob knows its pods by their owner",
            "!has(self.selector) && !self.?manualSelector.orValue(false)",
        ),
        lambda spec: spec.selector is None and not spec.manual_selector,
    ),
    (
        Rule(
            ".managedBy",
            "is not supported: no other controller runs a BatchJob",
            "self.?managedBy.orValue('') == ''",
        ),
        lambda spec: not spec.managed_by,
    ),
    (
        Rule(
            ".runPolicy.managedBy",
            "is not supported: no other controller runs a BatchJob",
            "self.runPolicy.?managedBy.orValue('') == ''",
        ),
        lambda spec: not spec.run_policy.managed_by,
    ),
]
_FIXED = [
    Rule(
        ".completionMode",
        "cannot be changed",
        f"{_INDEXED} == {_INDEXED.replace('self', 'oldSelf')}",
    ),
    Rule(
        ".completions",
        "can be changed only in an Indexed job",
        # Before Kubernetes 1.33, comparing two optional values exceeds the CEL cost budget.
        f"{_INDEXED} || self.?completions.orValue(-1) == oldSelf.?completions.orValue(-1)",
    ),
    Rule(
        ".parallelism",
        "cannot be added or removed without completions, since that makes or unmakes a work queue",
        f"{_QUEUE} == {_QUEUE.replace('self', 'oldSelf')}",
    ),
    Rule(
        ".runPolicy.restartScope",
        "cannot be changed",
        f"({_GROUP}) == ({_GROUP.replace('self', 'oldSelf')})",
    ),
]


def rules(kind: Kind[Any]) -> list[Rule]:
    return [*(rule for rule, _ in _CONSTRAINTS), *_FIXED]


def check(job: Job[Spec]) -> Iterator[Problem]:
    for rule, holds in _CONSTRAINTS:
        if not holds(job.spec):
            yield Problem(tuple(f"spec{rule.field}".split(".")), rule.complaint)
    host = f"{job.name}-{job.size - 1}"
    if job.spec.indexed and ("." in host or len(host) > LONGEST_NAME):
        complaint = f"must make host names such as {host}: no dots, and {LONGEST_NAME} characters"
        yield Problem(("metadata", "name"), complaint)
    yield from _failure_policy(job.spec)
    if not job.unreadable:
        yield from _success_policy(job.spec)


def _failure_policy(spec: Spec) -> Iterator[Problem]:
    names = [each.get("name", "") for each in all_containers(spec.template.get("spec", {}))]
    for position, rule in enumerate(spec.failure_rules):
        path = ("spec", "podFailurePolicy", "rules", position, "onExitCodes")
        if (codes := rule.on_exit_codes) and codes.container_name not in ("", *names):
            hint = did_you_mean(codes.container_name, names)
            yield Problem((*path, "containerName"), f"is not a container of the template{hint}")
        if codes and codes.operator == "In" and 0 in codes.values:
            yield Problem((*path, "values"), "cannot have 0, which is no failure")


def _success_policy(spec: Spec) -> Iterator[Problem]:
    for position, rule in enumerate(spec.success_rules):
        path, named = ("spec", "successPolicy", "rules", position), named_indexes(rule)
        if rule.succeeded_indexes is None and not rule.succeeded_count:
            yield Problem(path, "needs succeededIndexes, or a succeededCount of at least 1")
        elif rule.succeeded_indexes and (not named or named - Indexes.below(spec.size)):
            complaint = f"must have rising ranges of indexes below the {spec.size} completions"
            yield Problem((*path, "succeededIndexes"), complaint)
        elif (rule.succeeded_count or 0) > (most := len(named) or spec.size):
            yield Problem((*path, "succeededCount"), f"is more than the {most} indexes that count")


def named_indexes(rule: SuccessPolicyRule) -> Indexes:
    """The rule's `succeededIndexes`. The set is empty if that field is unset or invalid."""
    try:
        return Indexes.parse(rule.succeeded_indexes or "")
    except ValueError:
        return Indexes()
