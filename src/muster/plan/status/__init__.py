"""The parts of a job's status that describe it: its start, its counts, its reason and message."""
