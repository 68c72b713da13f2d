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
        return short_name(self.role, self.index)


def short_name(role: str, index: int) -> str:
    """A replica's name as messages give it, such as `worker-3`."""
    return f"{role.lower()}-{index}"
