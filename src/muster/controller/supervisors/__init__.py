"""The endpoint that supervisors call, and what the operator keeps of their calls."""
