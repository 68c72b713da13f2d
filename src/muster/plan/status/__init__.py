"""The parts of a job's status that are written for people: counts, reason and message."""
