"""Writing a plan's status, and carrying out its actions. Jobs and schedules share this code."""
