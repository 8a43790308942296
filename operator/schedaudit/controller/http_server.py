"""This module serves the probes and the metrics. kopf's own probe cannot tell readiness from liveness."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from ssl import SSLContext

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from schedaudit.controller.common.options import Address, Options
from schedaudit.controller.manager import Manager
from schedaudit.errors import SourceError


@asynccontextmanager
async def listen(application: web.Application, address: Address, tls: SSLContext | None = None) -> AsyncIterator[None]:
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=3)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host or None, address.port, ssl_context=tls).start()
        except OSError as error:
            raise SourceError(f"cannot listen on {address.host}:{address.port}: {error.strerror}") from error
        yield
    finally:
        await runner.cleanup()


@asynccontextmanager
async def serve_probes_and_metrics(options: Options, manager: Manager) -> AsyncIterator[None]:
    applications: defaultdict[Address, web.Application] = defaultdict(web.Application)
    if options.health_address:
        applications[options.health_address].router.add_get("/healthz", _probe(manager.why_not_alive))
        applications[options.health_address].router.add_get("/readyz", _probe(manager.why_not_ready))
    if options.metrics_address:
        applications[options.metrics_address].router.add_get("/metrics", _metrics)
    async with AsyncExitStack() as stack:
        for address, application in applications.items():
            await stack.enter_async_context(listen(application, address))
        yield


def _probe(why_not: Callable[[], str]) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(_: web.Request) -> web.Response:
        problem = why_not()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    return answer


async def _metrics(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
