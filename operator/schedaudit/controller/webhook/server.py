"""The HTTPS listener, in place of kopf's own, which refuses large reviews and restarts to change its certificate."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass

import kopf
from aiohttp import web

from schedaudit.controller.common.options import Address

_MOST_REVIEW_BYTES = 8 * 2**20  # A review holds the old and the new object, each of up to 3 MiB.


@dataclass(frozen=True)
class Server:
    address: Address
    context: ssl.SSLContext

    async def __call__(self, fn: kopf.WebhookFn) -> AsyncIterator[kopf.WebhookClientConfig]:
        async def serve(request: web.Request) -> web.Response:
            try:
                review = await request.json()
                # kopf keeps a record for ever of each uid that it sees here. The old object still carries it.
                review["request"]["object"]["metadata"].pop("uid", None)
            except (ValueError, LookupError, TypeError, AttributeError):
                raise web.HTTPBadRequest(text="This is no AdmissionReview of a create or an update.") from None
            return web.json_response(await fn(review))

        application = web.Application(client_max_size=_MOST_REVIEW_BYTES)
        application.router.add_post("/workloads", serve)
        runner = web.AppRunner(application, handle_signals=False, access_log=None, shutdown_timeout=3)
        await runner.setup()
        try:
            await web.TCPSite(runner, self.address.host or None, self.address.port, ssl_context=self.context).start()
            yield kopf.WebhookClientConfig()  # The manifests register the webhook, so kopf needs no address.
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()
