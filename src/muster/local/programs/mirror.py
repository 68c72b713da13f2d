"""Finding the mirror, proxy and certificates for conda-forge.

MUSTER_CONDA_FORGE takes precedence, then the usual variables, then conda's own files.
"""

import os
import ssl
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import yaml
from rattler import Channel
from yarl import URL

from muster.local.errors import LocalError

CHANNEL = "conda-forge"
AUTHORITY_VARIABLES = ("CONDA_SSL_VERIFY", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# An earlier file takes precedence over a later one.
CONDARCS = (
    "$CONDARC",
    "~/.mambarc",
    "~/.condarc",
    "~/.conda/.condarc",
    "~/.config/conda/.condarc",
    "$CONDA_PREFIX/.condarc",
    "/etc/conda/.condarc",
)


@dataclass(frozen=True)
class Mirror:
    url: URL
    proxy: str | None
    tls: ssl.SSLContext

    @classmethod
    def from_settings(cls) -> Self:
        conda = _read_condarcs()
        url = _channel(conda)
        return cls(url, _proxy(url, conda), _tls(conda))


class _Condarc(msgspec.Struct):
    channels: list[str] = []
    channel_alias: str = ""
    custom_channels: dict[str, str] = {}
    mirrored_channels: dict[str, list[str]] = {}
    proxy_servers: dict[str, str | None] = {}
    ssl_verify: bool | str = True


def _channel(conda: _Condarc) -> URL:
    servers = [
        conda.custom_channels.get(CHANNEL),
        os.environ.get("CONDA_CHANNEL_ALIAS"),
        conda.channel_alias,
    ]
    choices = [
        os.environ.get("MUSTER_CONDA_FORGE"),
        *conda.mirrored_channels.get(CHANNEL, []),
        *(url for url in conda.channels if url.rstrip("/").endswith(f"/{CHANNEL}")),
        *(f"{server.rstrip('/')}/{CHANNEL}" for server in servers if server),
        Channel(CHANNEL).base_url,
    ]
    try:
        return URL(os.path.expandvars(next(filter(None, choices))))
    except ValueError as error:
        raise LocalError(f"the mirror of {CHANNEL} is not a URL: {error}") from None


def _proxy(url: URL, conda: _Condarc) -> str | None:
    if urllib.request.proxy_bypass(url.host or ""):
        return None
    proxy = urllib.request.getproxies().get(url.scheme) or conda.proxy_servers.get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _tls(conda: _Condarc) -> ssl.SSLContext:
    """Trust the system's authorities, or SSL_CERT_FILE and SSL_CERT_DIR, and any others named."""
    context = ssl.create_default_context()
    # Python 3.13 turns on checks that the certificates of many company proxies do not pass.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for setting in (*map(os.environ.get, AUTHORITY_VARIABLES), conda.ssl_verify):
        # conda's settings may also say "true" or "truststore".
        if isinstance(setting, str) and (bundle := Path(setting).expanduser()).is_file():
            try:
                context.load_verify_locations(bundle)
            except OSError as error:
                raise LocalError(f"cannot read the certificates in {bundle}: {error}") from None
    return context


def _read_condarcs() -> _Condarc:
    merged: dict[str, object] = {}
    for name in reversed(CONDARCS):
        path = Path(os.path.expandvars(name)).expanduser()
        try:
            settings = msgspec.convert(yaml.safe_load(path.read_bytes()) or {}, dict)
            merged |= {key: value for key, value in settings.items() if value is not None}
            msgspec.convert(merged, _Condarc)
        except OSError:
            continue
        except (yaml.YAMLError, msgspec.ValidationError) as error:
            problem = " ".join(str(error).split())
            raise LocalError(f"cannot read conda's settings in {path}: {problem}") from None
    return msgspec.convert(merged, _Condarc)
