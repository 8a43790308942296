"""These objects register admission webhooks."""

from typing import ClassVar

from msgspec import field

from schedaudit.cluster.meta import ApiStruct, Resource
from schedaudit.cluster.podspec import Named
from schedaudit.cluster.selectors import Labels, LabelSelector


class ServiceReference(ApiStruct):
    namespace: str = ""
    name: str = ""


class ClientConfig(ApiStruct):
    service: ServiceReference | None = None


class WebhookRule(ApiStruct):
    api_groups: tuple[str, ...] = ()
    api_versions: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    scope: str = "*"

    @property
    def covers_new_pods(self) -> bool:
        wanted = (
            (self.api_groups, {"*", ""}),
            (self.api_versions, {"*", "v1"}),
            (self.operations, {"*", "CREATE"}),
            (self.resources, {"*", "*/*", "pods", "pods/*"}),
        )
        return self.scope != "Cluster" and not any(accepted.isdisjoint(listed) for listed, accepted in wanted)


class Webhook(ApiStruct):
    name: str = ""
    client_config: ClientConfig = field(default_factory=ClientConfig)
    failure_policy: str = "Fail"
    rules: tuple[WebhookRule, ...] = ()
    """Only the rules that cover the creation of pods are kept."""
    namespace_selector: LabelSelector | None = None
    object_selector: LabelSelector | None = None
    match_conditions: tuple[Named, ...] = ()

    @property
    def must_approve_pods(self) -> bool:
        return bool(self.rules) and self.failure_policy == "Fail"

    def selects(self, pod_labels: Labels, namespace_labels: Labels) -> bool:
        pairs = (self.object_selector, pod_labels), (self.namespace_selector, namespace_labels)
        return all(selector.compile().matches(labels) for selector, labels in pairs if selector)


class WebhookConfiguration(Resource):
    group: ClassVar[str] = "admissionregistration.k8s.io"
    webhooks: tuple[Webhook, ...] = ()

    def trim(self) -> None:
        for webhook in self.webhooks:
            webhook.rules = tuple(rule for rule in webhook.rules if rule.covers_new_pods)


class MutatingWebhookConfiguration(WebhookConfiguration):
    pass


class ValidatingWebhookConfiguration(WebhookConfiguration):
    pass


WEBHOOK_KINDS = (MutatingWebhookConfiguration, ValidatingWebhookConfiguration)
