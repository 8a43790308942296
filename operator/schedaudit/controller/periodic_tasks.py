"""Small jobs that a replica repeats beside its main loop."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from schedaudit.errors import SourceError

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 0.5


class Chore(NamedTuple):
    purpose: str
    """Follows "cannot" in the log."""
    do: Callable[[], Awaitable[None]]
    seconds: float

    async def repeat(self) -> None:
        failure, retry = "", _FIRST_RETRY_SECONDS
        while True:
            try:
                await self.do()
            except SourceError as error:
                if str(error) != failure:
                    log.warning("cannot %s: %s", self.purpose, error)
                failure, pause, retry = str(error), retry, min(2 * retry, self.seconds)
            else:
                failure, pause, retry = "", self.seconds, _FIRST_RETRY_SECONDS
            await asyncio.sleep(pause)
