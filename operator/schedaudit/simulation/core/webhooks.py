"""The API server refuses a pod while a webhook that must approve it has no ready pod behind its Service."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from schedaudit.apiserver.denial import Denial, Denier
from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import Service
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.selectors import Selector
from schedaudit.cluster.webhooks import WEBHOOK_KINDS, Webhook, WebhookConfiguration
from schedaudit.simulation.core.health import is_healthy, placed_pods
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload

if TYPE_CHECKING:
    from schedaudit.simulation.core.state import SimulationState


@dataclass(frozen=True, eq=False)
class RequiredWebhook:
    """This webhook has the failure policy Fail, and a rule that covers new pods."""

    configuration: WebhookConfiguration
    position: int
    is_traced: bool = False
    """This is true if the snapshot shows which pods, if any, serve it."""
    service: Service | None = None
    servers: tuple[Workload, ...] = ()
    """The Service selects the pods of these workloads."""

    @property
    def webhook(self) -> Webhook:
        return self.configuration.webhooks[self.position]

    @cached_property
    def pods(self) -> PodSelector:
        service = self.service
        return PodSelector(
            Selector.of(service.spec.selector) if service else None, frozenset([service.namespace] if service else ())
        )

    def guards(self, shape: PodShape, snapshot: Snapshot) -> bool:
        return self.webhook.selects(shape.labels, snapshot.namespace_labels(shape.namespace))

    def denial(self, message: str) -> Denial:
        field, is_guess = f"webhooks[{self.position}].failurePolicy", not self.configuration.is_live
        return Denial(Denier.WEBHOOK, message, self.configuration.ref, field, self.webhook.name, self, is_guess)


class Webhooks:
    def __init__(self, state: "SimulationState") -> None:
        self._state = state
        self.required = list(self._find())
        self._traced = [each for each in self.required if each.is_traced]

    def _find(self) -> Iterator[RequiredWebhook]:
        for kind in WEBHOOK_KINDS:
            for _, configuration in sorted(self._state.snapshot.table(kind).items()):
                for position, webhook in enumerate(configuration.webhooks):
                    if webhook.must_approve_pods:
                        yield self._trace(RequiredWebhook(configuration, position))

    def _trace(self, found: RequiredWebhook) -> RequiredWebhook:
        state, snapshot, named = self._state, self._state.snapshot, found.webhook.client_config.service
        known = snapshot.coverage.namespaces
        if named is None or not snapshot.covers("Service") or (known is not None and named.namespace not in known):
            return found
        is_live, service = found.configuration.is_live, snapshot.table(Service, named.namespace).get(named.name)
        if service is None:  # Only a cluster's own list of Services has the API server's.
            return RequiredWebhook(
                found.configuration, found.position, is_live and "kubernetes" in snapshot.table(Service, "default")
            )
        selector = Selector.of(service.spec.selector)
        servers = tuple(
            workload
            for workload in state.workloads.in_namespace(named.namespace)
            if any(selector.matches(shape.labels) for shape in shapes_of(workload, snapshot))
        )
        is_shown = (
            not any(server.has_pods_left_out for server in servers)
            if servers
            else is_live and snapshot.covers("Deployment")
        )
        # Someone else fills the endpoints of a Service without a selector.
        is_traced = bool(service.spec.selector) and is_shown
        return RequiredWebhook(found.configuration, found.position, is_traced, service, servers)

    def has_endpoint(self, required: RequiredWebhook, is_reported: bool = False) -> bool:
        """If the cluster reports that it has none, a pod that is still starting does not count."""
        takes_unready = required.service is not None and required.service.spec.publish_not_ready_addresses is True
        pods = (pod for pod in placed_pods(required.pods, self._state) if not pod.terminating)
        if is_reported:
            return any(takes_unready or pod.ready or not pod.node for pod in pods)
        return any(takes_unready or is_healthy(pod, self._state.clock) for pod in pods)

    def unavailable(self) -> frozenset[tuple[Ref, int]]:
        return frozenset(
            (each.configuration.ref, each.position) for each in self._traced if not self.has_endpoint(each)
        )

    def denial(self, shape: PodShape, reported: str) -> Denial | None:
        """`reported` is the refusal that the cluster last reported for the workload, if any."""
        for required in self._traced:
            webhook = required.webhook
            is_reported = f'"{webhook.name}"' in reported
            is_called = is_reported or not webhook.match_conditions  # Their expressions are not evaluated.
            if (
                is_called
                and not self.has_endpoint(required, is_reported)
                and required.guards(shape, self._state.snapshot)
            ):
                service = webhook.client_config.service and webhook.client_config.service.name
                problem = (
                    f'no endpoints available for service "{service}"'
                    if required.service
                    else f'service "{service}" not found'
                )
                return required.denial(f'failed calling webhook "{webhook.name}": {problem}')
        return None

    def is_served_by(self, shape: PodShape) -> bool:
        return any(self._state.placement.selects(each.pods, shape) for each in self._traced)

    def servers_for(self, shape: PodShape) -> list[Workload]:
        """List the workloads that must have a ready pod for such a pod to be created."""
        return [server for each in self._traced if each.guards(shape, self._state.snapshot) for server in each.servers]

    def guard_their_server(self, workload: Workload, shape: PodShape) -> bool:
        return any(workload in each.servers and each.guards(shape, self._state.snapshot) for each in self._traced)
