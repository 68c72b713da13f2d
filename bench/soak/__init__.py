"""Many jobs and schedules on a real control plane, under operators that are killed repeatedly."""
