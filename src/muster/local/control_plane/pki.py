"""The keys and certificates of one cluster, and the kubeconfig that carries its administrator's."""

import base64
import ipaddress
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from muster.local.files.folders import flush

# A cluster may be kept for years, or started under a wrong clock. The end is RFC 5280's "never".
VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)
VALID_UNTIL = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)

SERVER = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
CLIENT = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])

HOLDERS = {
    "apiserver": ("CN=kube-apiserver", SERVER),
    "node": ("CN=local", SERVER),
    "node-client": ("CN=kube-apiserver", CLIENT),
    "admin": ("CN=muster-admin,O=system:masters", CLIENT),
}


def ensure_pki(folder: Path, addresses: Sequence[str] = ()) -> None:
    """Fill `folder` unless it exists. The authority's key is not kept: nothing more is signed.

    Servers are certified for the loopback, and for these IP addresses.
    """
    if folder.exists():
        return
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(mode=0o700)
    authority = _Authority(x509.Name.from_rfc4514_string("CN=muster-local-ca"), _new_key())
    _write(partial / "ca.crt", authority.certify_itself())
    numbers = [x509.IPAddress(ipaddress.ip_address(each)) for each in ("127.0.0.1", *addresses)]
    hosts = x509.SubjectAlternativeName([*numbers, x509.DNSName("localhost")])
    for name, (subject, usage) in HOLDERS.items():
        key = _new_key()
        purposes = (usage, hosts) if usage is SERVER else (usage,)
        _write(partial / f"{name}.key", _pem(key))
        _write(partial / f"{name}.crt", authority.certify(subject, key, purposes))
    _write(partial / "service-accounts.key", _pem(_new_key()))
    partial.rename(folder)


def write_kubeconfig(path: Path, pki: Path, port: int) -> None:
    """Write a kubeconfig with embedded credentials, so that it can be copied or merged."""

    def embedded(name: str) -> str:
        return base64.b64encode((pki / name).read_bytes()).decode()

    name = "muster-local"
    cluster = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority-data": embedded("ca.crt"),
    }
    user = {
        "client-certificate-data": embedded("admin.crt"),
        "client-key-data": embedded("admin.key"),
    }
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    }
    partial = path.with_suffix(".partial")
    _write(partial, yaml.safe_dump(kubeconfig, sort_keys=False).encode())
    partial.replace(path)


@dataclass(frozen=True)
class _Authority:
    name: x509.Name
    key: ec.EllipticCurvePrivateKey

    def certify_itself(self) -> bytes:
        signs_certificates = x509.KeyUsage(
            digital_signature=True,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=True,
            crl_sign=False,
            encipher_only=False,
            decipher_only=False,
        )
        return self._sign(
            x509.CertificateBuilder(subject_name=self.name, public_key=self.key.public_key())
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(self.key.public_key()), False)
        )

    def certify(
        self,
        subject: str,
        key: ec.EllipticCurvePrivateKey,
        purposes: tuple[x509.ExtensionType, ...],
    ) -> bytes:
        builder = x509.CertificateBuilder(
            subject_name=x509.Name.from_rfc4514_string(subject), public_key=key.public_key()
        )
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        for extension in (issuer, *purposes):
            builder = builder.add_extension(extension, critical=False)
        return self._sign(builder)

    def _sign(self, builder: x509.CertificateBuilder) -> bytes:
        return (
            builder.issuer_name(self.name)
            .serial_number(x509.random_serial_number())
            .not_valid_before(VALID_FROM)
            .not_valid_after(VALID_UNTIL)
            .sign(self.key, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    # For an elliptic service-account key, Kubernetes reads the public half only from this format.
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def _write(path: Path, contents: bytes) -> None:
    path.touch(mode=0o600)
    path.write_bytes(contents)
    flush(path)  # After a power cut, an empty key would keep the cluster from starting.
