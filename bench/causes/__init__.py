"""How often a failed job's status names the right rank and line."""
