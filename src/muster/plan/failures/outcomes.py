"""What became of a pod: it succeeded, it failed in some way, or it is too early to say."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from muster.api.pods import ContainerStatus, Terminated
from muster.api.policy import FailureReason
from muster.api.status import Failure
from muster.api.supervision import to_the_second
from muster.plan.draft import Draft
from muster.plan.failures import disruptions, logs, lost_nodes, probes, sidecars, verdicts
from muster.plan.log_questions import LogAnswer
from muster.plan.messages import clip, describe_divergence
from muster.plan.modes import counting
from muster.plan.state.members import Member
from muster.plan.state.progress_samples import sample_of

LONGEST_DETAIL = 400
LONGEST_LOG_TAIL = 2048


@dataclass(frozen=True)
class Success:
    time: datetime


@dataclass(frozen=True)
class FailedPod:
    member: Member
    failure: Failure


Outcomes = dict[Member, Success | Failure | None]


def outcome(draft: Draft, member: Member) -> Success | Failure | None:
    pod, lost = member.pod, lost_nodes.is_lost(draft, member.pod)
    disruption = disruptions.find(draft, member)
    if disruption:
        if not disruption.precedes_exit and counting.success_outweighs_disruption(draft.job, pod):
            disruption = None
        elif not lost and counting.waits_for_disrupted_pod(draft.job, pod):
            return None
    # If a pod on a lost node never reported an exit, `NodeLost` says more than `Disrupted`.
    if disruption and disruption.precedes_exit and (member.exit or not lost):
        return disrupted(draft, member, disruption)

    if result := _own_result(draft, member, leaving=bool(disruption or lost)):
        return result
    if lost:
        return failure(draft, member, "NodeLost", draft.observed.unready_nodes[pod.spec.node_name])
    if not (pod.ended or pod.metadata.deleting):
        return None
    return disrupted(draft, member, disruption) if disruption else _other_failure(draft, member)


def _own_result(draft: Draft, member: Member, leaving: bool) -> Success | Failure | None:
    """The pod's result, if its main container's exit decides it."""
    pod, end = member.pod, member.exit
    if spoiled := failure_despite_exit_zero(draft, member):
        return spoiled
    if pod.status.phase == "Succeeded":
        return Success((end and end.finished_at) or draft.stamp)
    if end and member.main_succeeded and not counting.every_container_must_succeed(draft.job):
        stopping = leaving or pod.metadata.deleting or sidecars.are_about_to_be_stopped(draft)
        if stopping or sidecars.grace_is_over(draft, member):
            return Success(end.finished_at or draft.stamp)
    elif end and end.exit_code and (pod.ended or pod.spec.restart_policy == "Never"):
        ran = member.main and member.main.has_run
        return exit_of(draft, member, member.main_container, end) if ran else None
    return None


def failure_despite_exit_zero(draft: Draft, member: Member) -> Failure | None:
    """The kubelet stopped the container, or a rule names its divergence or its memory kill."""
    if diverged := divergence(draft, member):
        return diverged
    if container := probes.stopped_container(draft, member):
        return probe_failure(draft, member, container)
    for name, end in memory_kills_with_exit_zero(draft, member):
        found = exit_of(draft, member, name, end)
        rule = verdicts.matching_rule(draft.job, found)
        if rule and found.reason in rule.reasons:
            return found
    return None


def divergence(draft: Draft, member: Member) -> Failure | None:
    """If a rule names `Diverged`, the pod has failed, whether it still runs or however it exits."""
    sample = sample_of(draft.observed, member)
    if not (sample and sample.divergence):
        return None
    # Success wins a tie, but a peer that exits 0 within the same second has not come first.
    # Nor has a peer that we stop because of this, even if this node's clock is ahead.
    time = to_the_second(min(sample.divergence.time, draft.now.timestamp()) - 1)
    detail = describe_divergence(member.name, sample.divergence)
    found = failure(draft, member, "Diverged", time, detail, container=member.main_container)
    return found if found.rule else None


def memory_kills_with_exit_zero(draft: Draft, member: Member) -> Iterator[tuple[str, Terminated]]:
    """The kernel may kill a child process, and a shell or a launcher may not pass that on."""
    for container in member.pod.status.container_statuses:
        end = container.state.terminated
        if end and end.reason == "OOMKilled" and end.exit_code == 0:
            is_main = container.name == member.main_container
            if is_main or counting.every_container_must_succeed(draft.job):
                yield container.name, end


def probe_failure(draft: Draft, member: Member, container: ContainerStatus) -> Failure | None:
    """A failure for the last time that the kubelet stopped this container, if it has."""
    if (stop := probes.last_stop(draft, member, container)) is None:
        return None
    detail = "the kubelet stopped it because a probe failed"
    found = failure(draft, member, "Error", stop, detail, container=container.name)
    found.signalled_after = stop
    return found


def disrupted(draft: Draft, member: Member, disruption: disruptions.Disruption) -> Failure:
    found = failure(draft, member, "Disrupted", disruption.time, disruption.detail)
    if not disruption.time_is_exact:
        found.signalled_after = found.time - member.pod.grace_period
    return found


def _other_failure(draft: Draft, member: Member) -> Failure:
    """The failure of a pod that has ended, and whose main container does not say why."""
    pod = member.pod
    if pod.rejected:
        found = failure(draft, member, "Error", draft.stamp, disruptions.rejection(pod))
        found.permanent = True  # Any other rejection is a disruption.
        return found
    # When a pod fails, the kubelet kills its native sidecars, and makes up an exit code for the
    # containers that it never started. Neither is the cause.
    ends = [
        ((not each.has_run, pod.is_native_sidecar(each.name)), each.name, end)
        for each in pod.all_containers
        if (end := each.state.terminated) and end.exit_code
    ]
    if ends:
        _, name, end = min(ends, key=lambda each: each[0])
        return exit_of(draft, member, name, end)
    return failure(draft, member, "Error", draft.stamp, pod.status.message or pod.status.reason)


def crashes(draft: Draft, member: Member) -> list[tuple[Failure, bool]]:
    """Each container's latest crash that the kubelet restarts, and whether it has done so yet."""
    pod, found = member.pod, []
    # A container that exits as its pod shuts down, such as a native sidecar, is not restarted.
    shutting_down = pod.ended or pod.metadata.deleting or pod.stopping
    for container in pod.all_containers if pod.spec.restart_policy != "Never" else ():
        regular = container in pod.status.container_statuses
        # Under Always even a clean exit is followed by a restart, unless it is an init container's.
        always = regular and pod.spec.restart_policy == "Always"
        now, before = container.state.terminated, container.last_state.terminated
        if shutting_down or (not regular and member.main_succeeded):
            now = None
        if end := next((e for e in (now, before) if e and (e.exit_code or always)), None):
            if not end.is_unknown:
                crash = exit_of(draft, member, container.name, end)
            elif shutting_down:
                continue
            else:
                crash = failure(draft, member, "Disrupted", draft.stamp, disruptions.VANISHED)
                crash.container = container.name
            # The crash shows at every reconcile, so it must have the same time in each.
            crash.time = end.finished_at or end.started_at or pod.status.start_time or crash.time
            found.append((crash, not container.state.waiting and end is not now))
    return found


def exit_of(draft: Draft, member: Member, container: str, end: Terminated) -> Failure:
    reason: FailureReason = "OOMKilled" if end.reason == "OOMKilled" else "Error"
    detail = end.message if end.could_not_start else member.pod.status.message
    log_tail = end.message[-LONGEST_LOG_TAIL:] if draft.job.settings.capture_logs else ""
    time = end.finished_at or draft.stamp
    found = failure(draft, member, reason, time, detail, end.exit_code, container, log_tail)
    # The runtime reports this as exit code 128, which `ExitCode` would take for a signal.
    found.permanent = end.could_not_start and verdicts.goes_by_exit_code(draft.job, member.role)
    if draft.observed.log_answers:
        add_log(draft, member, found, logs.answer_for(draft, logs.about_exit(draft, member, found)))
    return found


def add_log(draft: Draft, member: Member, found: Failure, answer: LogAnswer) -> None:
    """Add what the log says to a failure, which may then match another rule."""
    error = answer.error
    # A process that is killed for memory has no last words.
    if error and (found.reason != "OOMKilled" or error.kind in ("Exception", "Signal")):
        found.error_kind, found.error_time = error.kind, error.time
        found.rank, found.alike = error.rank, error.alike
        if draft.job.settings.capture_logs:
            found.error, found.traceback = error.line, error.traceback
    _match_rule(draft, member, found, answer.texts)


def failure(
    draft: Draft,
    member: Member,
    reason: FailureReason,
    time: datetime,
    detail: str = "",
    exit_code: int | None = None,
    container: str = "",
    log_tail: str = "",
) -> Failure:
    """Describe a failure, and mark it with the first failure rule that matches the description."""
    pod = member.pod
    found = Failure(
        pod=pod.metadata.name,
        role=member.role,
        index=member.index,
        attempt=member.attempt,
        node=pod.spec.node_name,
        reason=reason,
        container=container,
        exit_code=exit_code,
        log_tail=log_tail,
        time=time,
        detail=clip(detail, LONGEST_DETAIL),
        started=draft.ledger.had_started(member),
    )
    if reason == "Error" and pod.status.reason and not pod.stopping:
        # The kubelet cut the pod short, for its own deadline or for a limit that it broke.
        exited = member.exit.finished_at if member.exit else None
        found.signalled_after = (exited or time) - pod.grace_period
    _match_rule(draft, member, found, in_log=frozenset())
    return found


def _match_rule(draft: Draft, member: Member, found: Failure, in_log: frozenset[str]) -> None:
    rules = draft.job.failure_matchers
    found.rule = next((r.source for r in rules if r.applies_to(found, member.pod, in_log)), "")
