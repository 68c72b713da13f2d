"""The error for a command that was used wrongly."""


class UsageError(Exception):
    """Its text is shown as it is, and the command exits with 2."""
