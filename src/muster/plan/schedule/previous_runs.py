"""What `Forbid` and `Replace` make a new run wait for: the earlier runs, and then their pods."""

from datetime import timedelta

from muster.api import labels
from muster.api.pods import Pod
from muster.api.reasons import Reason
from muster.plan.actions import Delete
from muster.plan.messages import some_of
from muster.plan.schedule import runs
from muster.plan.schedule.draft import Draft
from muster.plan.stranded_pods import describe_stranded, write_off_time

# The end of a pod does not enqueue its job's schedule.
LOOK_AGAIN = timedelta(seconds=1)


def wait_for_them(draft: Draft, name: str) -> bool:
    """Cancel every active run. Return True if the run of this name has to wait."""
    if draft.spec.concurrency_policy == "Allow":
        return False
    active = draft.active_runs()
    pods = [] if active else _live_pods(draft)
    if not (active or pods):
        return False
    for run in draft.tracking.runs:
        runs.cancel(run, f"it was replaced by {name}")
    previous = some_of(active or [f"pod {pod.metadata.name}" for pod in pods])
    message = "; ".join([f"{name} starts when {previous} has gone", *_write_off(draft, pods)[:1]])
    draft.block(Reason.WAITING_FOR_PREVIOUS_RUN, message)
    draft.wake_at(draft.now + LOOK_AGAIN)
    draft.confirm = True
    return True


def _live_pods(draft: Draft) -> list[Pod]:
    draft.needs_every_pod = True
    finished = {job.metadata.uid for job in draft.jobs if job.result != "Deleted"}

    def must_end_first(pod: Pod) -> bool:
        # A finished job may leave pods that will never end, such as parameter servers. It has
        # left a pod running for good if it has removed the finalizer without stopping the pod.
        left = (owner := pod.metadata.controller) is not None and owner.uid in finished
        left = left and not pod.tracked
        return pod.alive and (pod.metadata.deleting or pod.stopping or not left)

    return list(filter(must_end_first, draft.observed.pods))


def _write_off(draft: Draft, pods: list[Pod]) -> list[str]:
    """Apply `nodeLostSeconds` for jobs that have gone. Return a message for each stranded pod."""
    unready, messages = draft.observed.unready_nodes, []
    for pod in pods:
        seconds = _node_lost_seconds(draft, pod)
        if message := describe_stranded([(pod.metadata.name, pod)], unready, seconds):
            messages.append(message)
        due = write_off_time(pod, unready, seconds)
        if due and due <= draft.now and pod.metadata.deleting:
            draft.actions.append(Delete("Pod", pod.metadata, force=True))
    return messages


def _node_lost_seconds(draft: Draft, pod: Pod) -> int | None:
    marks, defaults = pod.metadata.labels, draft.observed.default_policy
    if labels.JOB_NAME not in marks:
        return None  # The pod is a batch/v1 Job's.
    run, job = marks.get(labels.RUN, ""), marks[labels.JOB_NAME]
    own = next((s.node_lost_seconds for s in draft.schedule.steps if s.name_in(run) == job), None)
    return defaults.node_lost_seconds if own is None and defaults else own
