"""The probes and the metrics, over HTTP. kopf's own probe has one path, and so cannot tell ready from alive."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from schedaudit.controller.common.options import Address, Options
from schedaudit.controller.manager import Replica
from schedaudit.errors import SourceError


@asynccontextmanager
async def serving(options: Options, replica: Replica) -> AsyncIterator[None]:
    applications: defaultdict[Address, web.Application] = defaultdict(web.Application)
    if options.health_address:
        applications[options.health_address].router.add_get("/healthz", _probe(replica.why_not_alive))
        applications[options.health_address].router.add_get("/readyz", _probe(replica.why_not_ready))
    if options.metrics_address:
        applications[options.metrics_address].router.add_get("/metrics", _metrics)
    async with AsyncExitStack() as stack:
        for (host, port), application in applications.items():
            runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            try:
                await web.TCPSite(runner, host or None, port).start()
            except OSError as error:
                raise SourceError(f"cannot listen on {host}:{port}: {error.strerror}") from error
        yield


def _probe(why_not: Callable[[], str]) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(_: web.Request) -> web.Response:
        problem = why_not()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    return answer


async def _metrics(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
