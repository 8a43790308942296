from schedaudit.apiserver.denial import Denier
from schedaudit.rules.admission.common import RefusalRule


class CreationRefused(RefusalRule):
    name = "creation-refused"
    title = "The API server refuses the next pod"
    description = (
        "The pod names a missing PriorityClass or RuntimeClass, or contradicts one. The rule also covers any other "
        "refusal that the cluster reports, such as one by Pod Security or a webhook, or for a missing ServiceAccount."
    )
    impact = (
        "The workload is accepted but its pods are not. The reason appears only in an event or a ReplicaSet's status."
    )
    example = "A namespace enforces the restricted Pod Security level, and a Deployment runs as root."
    remediation = "Correct what the quoted refusal names."

    denier = Denier.OTHER
