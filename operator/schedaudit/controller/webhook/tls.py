"""Keeps a replica serving the certificate in the shared Secret, whoever issues it."""

import ssl
import tempfile
from base64 import b64decode, b64encode
from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import urlsplit

from schedaudit.controller.common.client import Body, Client, resource_path
from schedaudit.controller.webhook.certificates import renewed
from schedaudit.errors import SourceError

SECRET = "schedaudit-admission-tls"
_SELF_SIGNED = "schedaudit.io/self-signed"
_CONFIGURATION = resource_path("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", name="schedaudit")


class ServingCertificate:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._path = resource_path("v1", "secrets", namespace, SECRET)
        self._loaded = b""
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        """Takes a new certificate in place, so the listener is never restarted."""

    async def refresh(self, *, leading: bool) -> None:
        secret = await self._client.get(self._path)
        if leading and secret["metadata"].get("labels", {}).get(_SELF_SIGNED) == "true":
            secret = await self._renew(secret)
        files = _files(secret)
        if "tls.crt" in files and "tls.key" in files:
            self._load(files["tls.crt"] + b"\n" + files["tls.key"])
        else:
            raise SourceError(f"Secret {SECRET} holds no certificate yet")

    async def _renew(self, secret: Body) -> Body:
        configuration = await self._client.get(_CONFIGURATION)
        callers = [webhook["clientConfig"] for webhook in configuration.get("webhooks", [])]
        if not callers:
            return secret
        files = renewed(_files(secret), _host(callers[0]), datetime.now(UTC))
        if files != _files(secret):
            data = {name: b64encode(content).decode() for name, content in files.items()}
            secret = await self._client.write("PUT", self._path, secret | {"data": data}, resource="secrets")
        if any(caller.get("caBundle") != secret["data"]["ca.crt"] for caller in callers):
            for caller in callers:
                caller["caBundle"] = secret["data"]["ca.crt"]
            await self._client.write("PUT", _CONFIGURATION, configuration, resource="validatingwebhookconfigurations")
        return secret

    def _load(self, pem: bytes) -> None:
        if pem == self._loaded:
            return
        with tempfile.NamedTemporaryFile() as file:
            file.write(pem)
            file.flush()
            try:
                # A failed load would spoil the context that is in use, so try another first.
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
