"""This module deletes and recreates pods at a steady rate."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import Self

from benchmarks.generator import workloads
from benchmarks.generator.parts import App
from benchmarks.loading import as_new
from testbed import Client

CHANGES_PER_SECOND = 100
_CHANGES_PER_POD = 3
_THREADS = 6


class Churn:
    """For `seconds`, this context manager deletes pods, recreates them on their nodes and marks them ready."""

    def __init__(self, client: Client, deployments: list[App], seconds: float) -> None:
        self._client, self._deployments = client, deployments
        self._started = time.monotonic()
        self._end = self._started + seconds
        self._stopped = threading.Event()
        self._replaced = [0] * _THREADS

    @property
    def is_running(self) -> bool:
        return time.monotonic() < self._end and not any(worker.done() for worker in self._workers)

    @property
    def rate(self) -> float:
        """Return the number of changes per second that were really made."""
        return sum(self._replaced) * _CHANGES_PER_POD / (min(time.monotonic(), self._end) - self._started)

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(_THREADS)
        self._workers = [self._pool.submit(self._work, number) for number in range(_THREADS)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._pool.shutdown()
        for worker in self._workers:
            worker.result()

    def _work(self, number: int) -> None:
        random, own = Random(number), self._deployments[number::_THREADS]
        interval = _THREADS * _CHANGES_PER_POD / CHANGES_PER_SECOND
        due = self._started + interval * number / _THREADS
        while not self._stopped.wait(max(0, due - time.monotonic())) and time.monotonic() < self._end:
            self._replace_a_pod(random.choice(own), random)
            self._replaced[number] += 1
            due += interval

    def _replace_a_pod(self, app: App, random: Random) -> None:
        pod = random.choice([obj for obj in workloads.objects_of(app, padded=False) if obj["kind"] == "Pod"])
        name = pod["metadata"]["name"]
        self._client.delete("Pod", name, app.namespace, grace=0)
        self._client.create(as_new(pod))
        self._client.patch("Pod", name, {"status": pod["status"]}, app.namespace, subresource="status")
