"""Finding what a member's supervisor has last said of its progress."""

from collections.abc import Iterable, Iterator

from muster.api.progress_sample import Sample
from muster.plan.observed import Observed
from muster.plan.state.members import Member


def sample_of(observed: Observed, member: Member) -> Sample | None:
    """The pod's latest sample in its current attempt. The last may be in a termination message."""
    if member.report is None:
        return None
    latest = observed.progress.samples.get(member.pod.metadata.uid)
    if (own := member.report.progress) and own.follows(latest):
        latest = own
    return latest if latest and latest.attempt == member.attempt else None


def samples_of(observed: Observed, members: Iterable[Member]) -> Iterator[tuple[Member, Sample]]:
    return ((member, sample) for member in members if (sample := sample_of(observed, member)))
