"""The errors that a request to the API server can raise."""

import re

import msgspec

# How the API server's own validation, decoding and size check begin their refusals. An admission
# webhook or policy can answer with the same codes, but the server puts other words in front.
_FAILED_VALIDATION = re.compile(
    r'\S+ "[^"]*" is invalid|\S+ in version "[^"]*" cannot be handled as|Request entity too large'
)


class KubeError(Exception):
    """The base of every error in this package. Its text is fit to show a user."""


class ConfigError(KubeError):
    """The kubeconfig, or the credentials that it points to, cannot be used."""


class UnreachableError(KubeError):
    """No response arrived. If the request was a write, it may still have succeeded."""


class _Cause(msgspec.Struct):
    reason: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


class _Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details | None = None
    metadata: dict[str, object] | None = None


class ApiError(KubeError):
    """The API server responded with an error status."""

    def __init__(
        self, code: int, reason: str = "", message: str = "", causes: tuple[str, ...] = ()
    ) -> None:
        super().__init__(message or f"the API server answered {code} {reason}".rstrip())
        self.code = code
        self.reason = reason
        self.causes = causes
        self.next_page = ""
        """The continue token with which an expired list can resume, on a newer snapshot."""

    @classmethod
    def from_body(cls, body: bytes, code: int = 0) -> "ApiError":
        """Read a `Status` object. A proxy on the way may have answered with anything else."""
        try:
            status = msgspec.json.decode(body, type=_Status)
        except msgspec.MsgspecError:
            text = " ".join(body[:200].decode(errors="replace").split())
            return cls(code, message=f"the API server answered {code}: {text}")
        causes = tuple(cause.reason for cause in status.details.causes) if status.details else ()
        error = cls(code or status.code, status.reason, status.message, causes)
        error.next_page = str((status.metadata or {}).get("continue", ""))
        return error

    @property
    def not_found(self) -> bool:
        return self.code == 404

    @property
    def conflict(self) -> bool:
        """The name is taken, or a precondition on the version or UID did not hold."""
        return self.code == 409

    @property
    def invalid(self) -> bool:
        """The object was refused for what it contains, by the server or by an admission check."""
        return self.code in (400, 413, 422)

    @property
    def failed_validation(self) -> bool:
        """The server's own checks refused the object, so sending it again cannot help."""
        return self.invalid and _FAILED_VALIDATION.match(str(self)) is not None

    @property
    def expired(self) -> bool:
        """The resource version that we asked for is one that this server cannot serve."""
        return self.code == 410 or "ResourceVersionTooLarge" in self.causes
