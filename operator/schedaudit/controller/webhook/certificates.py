"""Self-signed serving certificates, renewed without a moment of distrust.

The API server trusts three at a time: the previous, the current and the next. So a certificate has been trusted for
months when it is first served, and a replica that has not yet noticed a renewal is trusted still.
"""

import ipaddress
from collections.abc import Mapping
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

RENEWAL_INTERVAL = timedelta(days=120)
_LIFETIME = timedelta(days=365)
_CLOCK_SKEW = timedelta(hours=1)


def renewed(files: Mapping[str, bytes], host: str, now: datetime) -> Mapping[str, bytes]:
    """What the Secret should hold: `files` itself, unless they are due for renewal or unfit for `host`."""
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
    is_whole = is_trusted and key.public_key() == certificate.public_key()
    return certificate if lasts and is_whole and _alternative_name(host) in names else None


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
