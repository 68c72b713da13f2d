"""Showing a supervised pod as the pod that the job would have had without a supervisor.

A command that has exited is shown as a container that has. A pod that was kept from an earlier
attempt is shown as a new pod of this one, which starts when it is told to. So the rest of the
engine judges the same exits in the same way, whether or not a job is supervised.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from muster.api import labels
from muster.api.indexes import Indexes
from muster.api.pods import ContainerStatus, Pod, Running, State, Terminated, Waiting
from muster.api.status import InPlace
from muster.api.supervision import Exit, Report, read_termination_message, to_the_second
from muster.plan.state.members import Member


def kept_record(members: Iterable[Member]) -> dict[str, dict[str, str]]:
    """These pods, as `InPlace.kept` has them. A replica's stamps tell its pods apart."""
    indexes: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for member in members:
        indexes[member.role][_stamps(member.pod)].append(member.index)
    return {
        role: {stamps: str(Indexes.of(each)) for stamps, each in by_stamps.items()}
        for role, by_stamps in indexes.items()
    }


def _stamps(pod: Pod) -> str:
    return f"{pod.stamp(labels.ATTEMPT)}.{pod.stamp(labels.INCARNATION)}"


class SupervisedPods:
    def __init__(self, attempt: int, in_place: InPlace | None, shows_exits: bool) -> None:
        """Without `shows_exits`, an exit counts only once the container has really ended."""
        self._attempt = attempt
        self._in_place = in_place or InPlace()
        self._shows_exits = shows_exits
        self._kept = {
            (role, stamps): Indexes.parse(indexes)
            for role, by_stamps in self._in_place.kept.items()
            for stamps, indexes in by_stamps.items()
        }

    def show(self, member: Member, report: Report | None) -> Member:
        if not member.is_supervised:
            return member
        end, message = member.exit, None
        if end:
            farewell, message = read_termination_message(end.message)
            report = farewell.report if farewell and farewell.report else report
            message = message if farewell else None
        member = _with_last_crash_as_reported(replace(member, report=report))
        if self._kept and member.index in self._kept.get((member.role, _stamps(member.pod)), ()):
            # Its own last words, unlike a report, prove which attempt a supervisor had reached.
            missed = message is not None and report is not None and report.attempt < self._attempt
            member = self._as_new_pod(member, has_missed_start=missed)

        if report and (exit_ := member.reported_exit) and (end or self._shows_exits):
            shown = State(terminated=_terminated(report, exit_, message))
            return replace(_with_main(member, shown), supervisor_waits=end is None)
        return member

    def _as_new_pod(self, member: Member, has_missed_start: bool) -> Member:
        pod = member.pod
        member = replace(member, attempt=self._attempt, incarnation=0, kept_from=pod)
        start = None if has_missed_start else self._in_place.start_times.get(member.role)
        if start is None:
            waiting = ContainerStatus(member.main_container, State(waiting=Waiting()))
            phase = "Failed" if pod.ended else "Pending"
            status = replace(pod.status, phase=phase, container_statuses=(waiting,))
            return replace(member, pod=replace(pod, status=status))
        status = replace(pod.status, start=start.isoformat())
        member = replace(member, pod=replace(pod, status=status))
        if member.main and member.main.state.running and not member.main.restart_count:
            return _with_main(member, State(running=Running(start.isoformat())))
        return member


def _with_last_crash_as_reported(member: Member) -> Member:
    """A container that the kubelet restarts has the supervisor's line in its `lastState`."""
    main = member.main
    if not (main and (crash := main.last_state.terminated)):
        return member
    farewell, message = read_termination_message(crash.message)
    if not (farewell and (report := farewell.report) and report.exit):
        return member
    shown = State(terminated=replace(crash, reason=report.exit.reason, message=message))
    return _with_status(member, replace(main, last_state=shown))


def _terminated(report: Report, exit_: Exit, message: str | None) -> Terminated:
    def written(time: float | None) -> str | None:
        return None if time is None else to_the_second(time).isoformat()

    text = exit_.message if message is None else message
    return Terminated(
        exit_.code, exit_.reason, text, written(report.started_at), written(exit_.time)
    )


def _with_main(member: Member, state: State) -> Member:
    """The supervisor may report before the kubelet has given the container a status."""
    main = member.main or ContainerStatus(member.main_container)
    return _with_status(member, replace(main, state=state))


def _with_status(member: Member, main: ContainerStatus) -> Member:
    pod = member.pod
    others = (each for each in pod.status.container_statuses if each.name != main.name)
    status = replace(pod.status, container_statuses=(main, *others))
    return replace(member, pod=replace(pod, status=status))
