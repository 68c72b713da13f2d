"""Authenticating to the API server, with tokens and certificates that can expire."""

import asyncio
import math
import os
import ssl
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from muster.kube.errors import ConfigError
from muster.kube.kubeconfig import Cluster, Config, Plugin

TOKEN_FILE_SECONDS = 60
PLUGIN_TIMEOUT_SECONDS = 120


@dataclass(frozen=True, repr=False)
class Identity:
    token: str
    tls: ssl.SSLContext
    expires: float = math.inf


class _Issued(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: _Issued


class Credentials:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._identity: Identity | None = None
        self._renewing = asyncio.Lock()
        # Connections are pooled by TLS context, so a new token must not bring a new context.
        self._tls: dict[tuple[bytes, bytes], ssl.SSLContext] = {}

    async def current(self) -> Identity:
        async with self._renewing:
            if self._identity is None or self._identity.expires <= time.time():
                try:
                    self._identity = await self._renew()
                except OSError as error:
                    raise ConfigError(f"cannot load the cluster's credentials: {error}") from None
            return self._identity

    def refused(self, identity: Identity) -> None:
        """The server answered 401, so renew now, unless another request already has."""
        if self._identity is identity:
            self._identity = None

    async def _renew(self) -> Identity:
        user = self._config.user
        token, expires = user.token, math.inf
        certificate = user.client_certificate_data or _contents(user.client_certificate)
        key = user.client_key_data or _contents(user.client_key)
        if user.token_file:
            token = _contents(user.token_file).decode("latin-1")
            expires = time.time() + TOKEN_FILE_SECONDS
        elif user.exec and not token:
            issued = await _run_plugin(user.exec, self._config.cluster)
            token = issued.token
            certificate = issued.client_certificate_data.encode() or certificate
            key = issued.client_key_data.encode() or key
            if issued.expiration_timestamp:
                expires = issued.expiration_timestamp.timestamp()
        token = token.strip()
        if not (token.isascii() and token.isprintable()):
            raise ConfigError("the cluster's token is not one line of plain text")
        if (certificate, key) not in self._tls:
            self._tls = {(certificate, key): _tls_context(self._config.cluster, certificate, key)}
        return Identity(token, self._tls[certificate, key], expires)


def _contents(path: str) -> bytes:
    return Path(path).read_bytes() if path else b""


def _authority(cluster: Cluster) -> bytes:
    return cluster.certificate_authority_data or _contents(cluster.certificate_authority)


def _tls_context(cluster: Cluster, certificate: bytes, key: bytes) -> ssl.SSLContext:
    authority = _authority(cluster)
    try:
        # `ssl` accepts only ASCII, and the comments in a CA bundle often are not ASCII.
        text = authority.decode("ascii", "ignore") + "\n"
        context = ssl.create_default_context(cadata=text if authority else None)
    except ssl.SSLError:
        raise ConfigError("the cluster's certificate-authority is not a PEM certificate") from None
    # Python 3.13 turns on checks that the authorities of many working clusters do not pass.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cluster.insecure_skip_tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if certificate:
        with tempfile.TemporaryDirectory() as private:  # `ssl` loads a key only from a file.
            pem = Path(private, "client.pem")
            pem.write_bytes(certificate + b"\n" + key)
            try:
                context.load_cert_chain(pem, password="")  # None would make OpenSSL prompt.
            except ssl.SSLError:
                raise ConfigError(
                    "the client-certificate and client-key are not a pair of unencrypted PEM files"
                ) from None
    return context


async def _run_plugin(plugin: Plugin, cluster: Cluster) -> _Issued:
    spec: dict[str, object] = {"interactive": False}
    if plugin.provide_cluster_info:
        spec["cluster"] = {
            "server": cluster.server,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "proxy-url": cluster.proxy_url,
            "certificate-authority-data": _authority(cluster),
        }
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = {
        **os.environ,
        **{variable.name: variable.value for variable in plugin.env or []},
        "KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode(),
    }
    what = f"the credential plugin {plugin.command}"
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args or [],
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except FileNotFoundError:
        hint = (plugin.install_hint or "").split()
        raise ConfigError(" ".join([f"{what} is not installed.", *hint])) from None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), PLUGIN_TIMEOUT_SECONDS)
    except TimeoutError:
        raise ConfigError(f"{what} gave no answer in {PLUGIN_TIMEOUT_SECONDS} s") from None
    finally:
        if process.returncode is None:
            process.kill()
            with suppress(TimeoutError):  # A child of the plugin's may keep the pipe open.
                await asyncio.wait_for(process.wait(), 1)
    if process.returncode:
        raise ConfigError(f"{what} exited with {process.returncode}")
    try:
        return msgspec.json.decode(output, type=_ExecCredential).status
    except msgspec.MsgspecError as error:
        raise ConfigError(f"{what} did not print an ExecCredential: {error}") from None
