"""Why a container is not running. The text of each is written into its status."""


class BlockedError(Exception):
    """The container has to wait, under this `reason`. The node tries again from time to time."""

    reason: str


class MissingError(BlockedError):
    """Something that the container needs, such as a ConfigMap, does not exist yet."""

    reason = "CreateContainerConfigError"


class UnsupportedError(BlockedError):
    """The container can never run on this node as it is written."""

    reason = "CreateContainerError"


class StartError(Exception):
    """The container's command could not be started, which counts as a failed run."""
