"""This module serves the certificate in the shared TLS Secret, and renews it if it is self-signed.

The caBundle holds the previous, the current and the next certificate. A certificate is therefore trusted long before
it is first served, and a replica that has not yet noticed a renewal is still trusted.
"""

import ipaddress
import ssl
import tempfile
from base64 import b64decode, b64encode
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from schedaudit.cluster.kinds import Kind
from schedaudit.controller.common.client import SECRETS, Body, Client, path_of
from schedaudit.errors import SourceError

RENEWAL_INTERVAL = timedelta(days=120)
_LIFETIME = timedelta(days=365)
_CLOCK_SKEW = timedelta(hours=1)
SECRET = "schedaudit-admission-tls"
_SELF_SIGNED = "schedaudit.io/self-signed"
_WEBHOOKS = Kind(
    "ValidatingWebhookConfiguration", "admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations", False
)


class ServingCertificate:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._path = path_of(SECRETS, namespace, SECRET)
        self._loaded = b""
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        """A new certificate is loaded into this context, so the server never has to restart."""

    async def refresh(self, *, leading: bool) -> None:
        secret = await self._client.get(self._path)
        if leading and secret["metadata"].get("labels", {}).get(_SELF_SIGNED) == "true":
            secret = await self._renew(secret)
        files = _files(secret)
        if not {"tls.crt", "tls.key"} <= files.keys():
            raise SourceError(f"Secret {SECRET} holds no certificate yet")
        self._load(files["tls.crt"] + b"\n" + files["tls.key"])

    async def _renew(self, secret: Body) -> Body:
        configuration = await self._client.get(path_of(_WEBHOOKS, name="schedaudit"))
        callers = [webhook["clientConfig"] for webhook in configuration.get("webhooks", [])]
        if not callers:
            return secret
        files = renewed(_files(secret), _host(callers[0]), datetime.now(UTC))
        if files != _files(secret):
            data = {name: b64encode(content).decode() for name, content in files.items()}
            secret = await self._client.save(SECRETS, secret | {"data": data})
        if any(caller.get("caBundle") != secret["data"]["ca.crt"] for caller in callers):
            for caller in callers:
                caller["caBundle"] = secret["data"]["ca.crt"]
            await self._client.save(_WEBHOOKS, configuration)
        return secret

    def _load(self, pem: bytes) -> None:
        if pem == self._loaded:
            return
        with tempfile.NamedTemporaryFile() as file:
            file.write(pem)
            file.flush()
            try:
                # A failed load would break the context that is in use, so a spare one is tried first.
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file.name, password="")
            except ssl.SSLError as error:
                raise SourceError(f"Secret {SECRET} holds no matching certificate and key: {error}") from error
            self.context.load_cert_chain(file.name)
        self._loaded = pem


def _files(secret: Body) -> Mapping[str, bytes]:
    return {name: b64decode(content) for name, content in secret.get("data", {}).items()}


def _host(client_config: Body) -> str:
    if service := client_config.get("service"):
        return f"{service['name']}.{service['namespace']}.svc"
    return str(urlsplit(client_config["url"]).hostname)


def renewed(files: Mapping[str, bytes], host: str, now: datetime) -> Mapping[str, bytes]:
    """Return the Secret's new data, or `files` itself if it is valid for `host` and not due for renewal."""
    upcoming = _usable(files, "next", host, now)
    if upcoming is None:
        certificate, key = _issue(host, now)
    elif now < upcoming.not_valid_before_utc + RENEWAL_INTERVAL and _usable(files, "tls", host, now):
        return files
    else:
        certificate, key = files["next.crt"], files["next.key"]
    previous = files["tls.crt"] if _usable(files, "tls", host, now) else b""
    next_certificate, next_key = _issue(host, now)
    return {
        "tls.crt": certificate,
        "tls.key": key,
        "next.crt": next_certificate,
        "next.key": next_key,
        "ca.crt": previous + certificate + next_certificate,
    }


def _usable(files: Mapping[str, bytes], stem: str, host: str, now: datetime) -> x509.Certificate | None:
    try:
        certificate = x509.load_pem_x509_certificate(files[f"{stem}.crt"])
        key = serialization.load_pem_private_key(files[f"{stem}.key"], password=None)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        is_trusted = files[f"{stem}.crt"] in files["ca.crt"]
    except (KeyError, ValueError, TypeError, x509.ExtensionNotFound):
        return None
    lasts = now + timedelta(days=30) < certificate.not_valid_after_utc
    is_consistent = is_trusted and key.public_key() == certificate.public_key()
    return certificate if lasts and is_consistent and _alternative_name(host) in names else None


def _issue(host: str, now: datetime) -> tuple[bytes, bytes]:
    key = ec.generate_private_key(ec.SECP256R1())
    serial = x509.random_serial_number()
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"schedaudit-{serial:x}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName([_alternative_name(host)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem), private


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
