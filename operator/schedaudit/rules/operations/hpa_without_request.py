from collections.abc import Iterator

from schedaudit.cluster.autoscaling import HorizontalSpec
from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.requests import container_requests, pod_level_requests
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.snapshot.workload import Workload


class HpaWithoutRequest(Rule):
    name = "hpa-without-request"
    title = "The HorizontalPodAutoscaler has no request to measure against"
    description = "A HorizontalPodAutoscaler has a utilization target for a resource that a container does not request."
    impact = "Utilization is a share of the request. It is undefined if any container, even a sidecar, has none."
    example = "A HorizontalPodAutoscaler targets 70% CPU, and a log shipper with no requests is added to the pod."
    remediation = "Give every container a request, or use a ContainerResource metric or an AverageValue target."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.subjects:
            autoscaler = victim.horizontal_autoscaler
            if autoscaler is None or autoscaler.spec.min_replicas >= autoscaler.spec.max_replicas:
                continue
            spec = context.admitted(victim)
            for metric, resource, only in _utilization_metrics(autoscaler.spec):
                if lacking := _container_without(resource, only, spec):
                    detail = f"requests no {resource} for the container {lacking}"
                    culprits = [
                        Culprit(victim.ref, _requests_field(victim, lacking), 0, resource, detail),
                        Culprit(autoscaler.ref, metric, 0, resource, f"scales on {resource} utilization"),
                    ]
                    summary = f"{victim.ref.name} {detail}, so its HorizontalPodAutoscaler cannot scale on {resource}"
                    yield StaticFinding(victim, summary, culprits)
                    break


def _utilization_metrics(spec: HorizontalSpec) -> Iterator[tuple[str, str, str]]:
    """Yield the field, resource and container of each utilization metric. The default metric is CPU."""
    if not spec.metrics:
        yield "spec.metrics", "cpu", ""
    for index, metric in enumerate(spec.metrics):
        measured = metric.resource or metric.container_resource
        if measured and measured.target.type == "Utilization":
            yield f"spec.metrics[{index}]", measured.name, measured.container


def _container_without(resource: str, only: str, spec: PodSpec) -> str:
    if not only and spec.resources and resource in pod_level_requests(spec, spec.resources):
        return ""
    running = (*spec.containers, *(container for container in spec.init_containers if container.is_sidecar))
    return next((c.name for c in running if only in ("", c.name) and resource not in container_requests(c)), "")


def _requests_field(victim: Workload, name: str) -> str:
    """A container that a webhook adds is in no template."""
    written = victim.controller.template.spec.all_containers() if victim.controller else ()
    field = next(
        (f"{field}.resources.requests" for field, container in written if container.name == name), "containers"
    )
    return victim.field(f"spec.{field}")
