"""These benchmarks measure the operator against a real API server."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import takewhile
from random import Random
from statistics import median

import yaml

from benchmarks import usage
from benchmarks.churn import Churn
from benchmarks.figures import Figure, WrongResult
from benchmarks.generator.cluster import objects
from benchmarks.generator.cluster_spec import ClusterSpec
from benchmarks.generator.parts import GENERAL, POOL, ZONE, ZONES, App, Plan
from benchmarks.generator.plan import plan_of
from benchmarks.generator.workloads import objects_of
from benchmarks.loading import TIMEOUT_SECONDS, as_new, control_plane_with
from benchmarks.odd_workloads import NAME, ODD_CLUSTER_NODES, ODDITIES, in_namespace, odd_workload
from testbed import ControlPlane, free_port, node
from testbed.operator import MANIFESTS, NAMESPACE, OperatorProcess

_IDLE_SECONDS = 30
_CHANGES_AT_REST = 5
_REVIEWS_AT_REST = 100
_SAMPLE_SECONDS = 5
_ODD_SEEDS = 4
_CANARY = {"example.com/canary": "true"}


def operator(spec: ClusterSpec, soak_seconds: float) -> Iterator[Figure]:
    plan = plan_of(spec)
    with control_plane_with(objects(plan, padded=False)) as control_plane:
        bench = _Bench(control_plane, plan, Random(spec.seed))
        yield from bench.start()
        yield from bench.at_rest()
        yield bench.node_changes()
        yield from bench.under_churn(soak_seconds)


def operator_with_odd_workloads(spec: ClusterSpec) -> Iterator[Figure]:
    plan = plan_of(replace(spec, nodes=ODD_CLUSTER_NODES))
    for has_webhook in (False, True):
        with control_plane_with(objects(plan, padded=False)) as control_plane:
            bench = _Bench(control_plane, plan, Random(spec.seed), has_webhook)
            yield from bench.start()
            yield from bench.beside_odd_workloads(range(spec.seed, spec.seed + _ODD_SEEDS))


class _Bench:
    def __init__(self, control_plane: ControlPlane, plan: Plan, random: Random, has_webhook: bool = True) -> None:
        self._has_webhook = has_webhook
        self._control_plane, self._client, self._plan, self._random = control_plane, control_plane.client, plan, random
        self._deployments = [app for app in plan.apps if app.kind == "Deployment" and app.namespace.startswith("team-")]
        self._without_webhook = [self._review() for _ in range(_REVIEWS_AT_REST)]

    def start(self) -> Iterator[Figure]:
        port = free_port()
        self._install(port)
        started, api_cpu = time.monotonic(), usage.cpu_seconds(self._control_plane.api_server.pid)
        kubeconfig = self._control_plane.service_account_kubeconfig(NAMESPACE, "schedaudit")
        self._replica = OperatorProcess(self._control_plane, kubeconfig, f"--admission-address=127.0.0.1:{port}")
        self._replica.wait_until_ready(TIMEOUT_SECONDS)
        for injected in self._plan.injected:
            self._wait_for_report(injected.namespace, injected.victim, injected.rule)
        cpu = usage.cpu_seconds(self._replica.process.pid)
        what = f"operator, {len(self._plan.nodes):,} nodes: from its start to the injected conflicts' reports"
        theirs = (
            f"kube-apiserver meanwhile: {usage.cpu_seconds(self._control_plane.api_server.pid) - api_cpu:.0f} s CPU"
        )
        self._first_reports_seconds = time.monotonic() - started
        yield Figure(what, f"{self._first_reports_seconds:.0f} s wall, {cpu:.0f} s CPU", theirs)

    def at_rest(self) -> Iterator[Figure]:
        time.sleep(_IDLE_SECONDS / 2)  # The first reports are still being written.
        operator, api_server = self._replica.process.pid, self._control_plane.api_server.pid
        before = [usage.cpu_seconds(pid) for pid in (operator, api_server)]
        time.sleep(_IDLE_SECONDS)
        ours = (usage.cpu_seconds(operator) - before[0]) / _IDLE_SECONDS
        theirs = (usage.cpu_seconds(api_server) - before[1]) / _IDLE_SECONDS
        self._idle_megabytes = usage.megabytes(operator)
        measured = f"{ours:.1%} of a core, {self._idle_megabytes:,.0f} MB"
        yield Figure("operator: idle", measured, f"kube-apiserver: {theirs:.1%}", "under 5%", ours < 0.05)
        yield self._admission("at rest", [self._review() for _ in _at_most(_REVIEWS_AT_REST)])
        yield self._delay("at rest", [self._change_to_report() for _ in _at_most(_CHANGES_AT_REST)])

    def node_changes(self) -> Figure:
        """One Deployment can run only on one node, so each change of that node adds or ends its report."""
        client, name, namespace = self._client, "canary", self._deployments[0].namespace
        canary = App(namespace, name, 1, pod_fields={"nodeSelector": _CANARY})
        client.create(next(as_new(obj) for obj in objects_of(canary, padded=False) if obj["kind"] == "Deployment"))
        self._wait_for_report(namespace, name, "no-matching-node")

        def add() -> None:
            client.create(node(name, labels=_CANARY | {ZONE: ZONES[0], POOL: GENERAL.name}))
            client.patch("Node", name, {"spec": {"taints": None}})

        def patch(**fields: object) -> Callable[[], object]:
            return partial(client.patch, "Node", name, fields)

        seconds = {}
        for what, change, rule, exists in (
            ("add", add, "", False),
            ("cordon", patch(spec={"unschedulable": True}), "no-node-in-service", True),
            ("uncordon", patch(spec={"unschedulable": None}), "", False),
            ("unlabel", patch(metadata={"labels": dict.fromkeys(_CANARY)}), "no-matching-node", True),
            ("label", patch(metadata={"labels": _CANARY}), "", False),
            ("remove", partial(client.delete, "Node", name), "no-matching-node", True),
        ):
            time.sleep(_SAMPLE_SECONDS)
            started = time.monotonic()
            change()
            self._wait_for_report(namespace, name, rule, exists)
            seconds[what] = time.monotonic() - started
        client.delete("Deployment", name, namespace)
        measured = ", ".join(f"{what} {each:.1f} s" for what, each in seconds.items())
        baseline = f"from its start to the first reports: {self._first_reports_seconds:.0f} s"
        return Figure("operator: a node change to its report", measured, baseline, "5 s", max(seconds.values()) <= 5)

    def beside_odd_workloads(self, seeds: range) -> Iterator[Figure]:
        # An odd workload may preempt the others, whose reports would then say so whatever else is wrong with them.
        self._deployments = [app for app in self._deployments if app.priority_class]
        usual = [self._change_to_report() for _ in range(_CHANGES_AT_REST)]
        for oddity in ODDITIES:
            delays = []
            for seed in seeds:
                workload, namespace = odd_workload(oddity, seed), f"odd-{oddity.replace(' ', '-')}-{seed}"
                for obj in workload.objects:
                    self._client.apply(in_namespace(obj, namespace))
                time.sleep(1)  # The audit of the odd workload has then begun, and the change must wait for it.
                delays += [(self._change_to_report(), workload.description) for _ in range(2)]
                self._client.delete(workload.objects[-1]["kind"], NAME, namespace)
            longest, description = max(delays)
            measured = f"median {median(each for each, _ in delays):.1f} s, longest {longest:.1f} s: {description}"
            baseline = f"without one: median {median(usual):.1f} s, longest {max(usual):.1f} s"
            what = f"operator: another workload's change to its report, beside odd {oddity}"
            what += ", with admission" * self._has_webhook
            yield Figure(what, measured, baseline, "5 s", longest <= 5)

    def under_churn(self, seconds: float) -> Iterator[Figure]:
        pid = self._replica.process.pid
        cpu = usage.cpu_seconds(pid)
        with ThreadPoolExecutor(2) as pool, Churn(self._client, self._deployments, seconds) as churn:
            reviews = pool.submit(lambda: [self._review() for _ in _ticks(churn, 2)])
            delays = pool.submit(lambda: [self._change_to_report() for _ in _ticks(churn, 20)])
            memory = [usage.megabytes(pid) for _ in _ticks(churn, _SAMPLE_SECONDS)]
        cores = (usage.cpu_seconds(pid) - cpu) / seconds
        when = f"through {seconds / 60:g} min of {churn.rate:.0f} pod changes a second"
        fifths = [median(memory[len(memory) * n // 5 : len(memory) * (n + 1) // 5 + 1]) for n in range(5)]
        yield Figure(
            f"operator: memory of all processes {when}",
            f"peak {max(memory):,.0f} MB; by fifths {', '.join(f'{m:,.0f}' for m in fifths)} MB; {cores:.0%} of a core",
            f"kube-apiserver: {usage.megabytes(self._control_plane.api_server.pid):,.0f} MB",
            "at most 800 MB, and the last fifth within 5% of the second",
            max(memory) <= 800 and fifths[4] <= 1.05 * fifths[1],
        )
        yield self._admission(when, reviews.result())
        yield self._delay(when, delays.result())
        time.sleep(_IDLE_SECONDS)
        rested = median(usage.megabytes(pid) for _ in _seconds(_IDLE_SECONDS))
        yield Figure("operator: memory afterwards", f"{rested:,.0f} MB", f"idle before: {self._idle_megabytes:,.0f} MB")

    def _install(self, port: int) -> None:
        for obj in yaml.safe_load_all(self._control_plane.kubectl("kustomize", MANIFESTS / "admission")):
            if obj["kind"] == "Service" and obj["metadata"]["name"] == "schedaudit-admission":
                obj["spec"] = {"type": "ExternalName", "externalName": "127.0.0.1"}
            elif obj["kind"] == "ValidatingWebhookConfiguration":
                obj["webhooks"][0]["clientConfig"]["service"]["port"] = port
            if obj["kind"] != "Deployment" and (self._has_webhook or obj["kind"] != "ValidatingWebhookConfiguration"):
                self._client.apply(obj)

    def _review(self) -> float:
        """Return the seconds that the API server takes for a dry run of a change that requests more CPU."""
        app = self._random.choice(self._deployments)
        request = {"op": "replace", "path": "/spec/template/spec/containers/0/resources/requests/cpu"}
        patch = [request | {"value": f"{app.cpu + 10}m"}]
        path = self._client.resource("Deployment").path(app.namespace, app.name)
        started = time.perf_counter()
        self._client.request("PATCH", path, patch, {"dryRun": "All"}, content_type="application/json-patch+json")
        return time.perf_counter() - started

    def _admission(self, when: str, seconds: list[float]) -> Figure:
        outcomes = {
            outcome: self._replica.metric("schedaudit_admission_reviews_total", outcome=outcome)
            for outcome in ("clean", "warned", "unchecked")
        }
        if not sum(outcomes.values()):
            raise WrongResult("the API server did not reach the webhook")
        unchecked = f"since the start, {outcomes['unchecked']:.0f} of {sum(outcomes.values()):.0f} went unchecked"
        measured = f"{_percentiles(seconds)}; {unchecked}"
        baseline = f"without the webhook, at rest: {_percentiles(self._without_webhook)}"
        is_met = _p99(seconds) < 0.2 and not outcomes["unchecked"]
        return Figure(f"admission, through the API server, {when}", measured, baseline, "p99 under 200 ms", is_met)

    def _change_to_report(self) -> float:
        """Return the seconds from a breaking change, review included, to its report. Then undo the change."""
        app = self._random.choice(self._deployments)
        started = time.monotonic()
        self._select_pool(app, "none-such")
        self._wait_for_report(app.namespace, app.name, "no-matching-node")
        seconds = time.monotonic() - started
        self._select_pool(app, app.pod_fields.get("nodeSelector", {}).get(POOL))
        self._wait_for_report(app.namespace, app.name, "no-matching-node", exists=False)
        return seconds

    def _select_pool(self, app: App, pool: str | None) -> None:
        selector = {"nodeSelector": pool and {POOL: pool}}
        self._client.patch("Deployment", app.name, {"spec": {"template": {"spec": selector}}}, app.namespace)

    def _delay(self, when: str, seconds: list[float]) -> Figure:
        total, count = (self._replica.metric(f"schedaudit_audit_duration_seconds_{part}") for part in ("sum", "count"))
        measured = f"median {median(seconds):.1f} s, longest {max(seconds):.1f} s ({len(seconds)} changes)"
        baseline = f"one audit, mean of {count:.0f} so far: {total / count:.1f} s"
        return Figure(f"operator: a change to its report, {when}", measured, baseline, "under 5 s", max(seconds) < 5)

    def _wait_for_report(self, namespace: str, victim: str, rule: str, exists: bool = True) -> None:
        """An empty rule stands for any."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while exists != any(
            finding["victim"]["name"] == victim and rule in ("", finding["rule"])
            for report in self._client.list("AuditReport", namespace)
            for finding in report["status"]["findings"]
        ):
            if time.monotonic() > deadline or not self._replica.process.running:
                raise WrongResult(f"{victim}'s report of {rule} is overdue:\n{self._replica.process.output()[-2000:]}")
            time.sleep(0.1)


def _at_most(times: int) -> Iterator[int]:
    """Count up to `times`, but stop early after `_IDLE_SECONDS`."""
    end = time.monotonic() + _IDLE_SECONDS
    return takewhile(lambda _: time.monotonic() < end, range(times))


def _ticks(churn: Churn, seconds: float) -> Iterator[None]:
    while churn.is_running:
        yield
        time.sleep(seconds)


def _seconds(count: int) -> Iterator[None]:
    for _ in range(count):
        yield
        time.sleep(1)


def _p99(values: Sequence[float]) -> float:
    return sorted(values)[(len(values) * 99 + 99) // 100 - 1]


def _percentiles(seconds: Sequence[float]) -> str:
    return f"median {median(seconds) * 1000:,.0f} ms, p99 {_p99(seconds) * 1000:,.0f} ms ({len(seconds)} requests)"
