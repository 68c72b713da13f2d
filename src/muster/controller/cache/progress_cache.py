"""What the operator keeps in memory about one job's progress."""

from dataclasses import dataclass, field

from muster.api.progress_sample import Sample


@dataclass
class ProgressCache:
    """Times are Unix times. `controller/supervisors/progress.py` maintains this."""

    samples: dict[str, Sample] = field(default_factory=dict)
    """The latest from each pod, by the pod's UID."""
    source: str | None = None
    """The latest plan's `progress_from`."""
    has_news: bool = False
    """True if a sample that matters has come since the last plan was made."""
    turn: float | None = None
    """When the job's status may next be written for progress."""
    is_due: bool = False
    not_before: float | None = None
    warned_until: dict[str, float] = field(default_factory=dict)
    """By a pod's UID, the time up to which its new warnings have used its share of writes."""
