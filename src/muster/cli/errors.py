"""The error for a command that was used wrongly."""


class UsageError(Exception):
    """The message is shown as it is, and the command exits with status 2."""
