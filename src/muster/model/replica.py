"""One replica of a job: a role and an index."""

import msgspec


class Replica(msgspec.Struct, frozen=True, gc=False):
    role: str
    index: int
    name: str
    """The name of the replica's first pod."""
    host: str
    """The host name by which its peers in the namespace reach it."""
    port: int

    @property
    def short_name(self) -> str:
        """The replica's name as messages give it, such as `worker-3`."""
        return f"{self.role.lower()}-{self.index}"
