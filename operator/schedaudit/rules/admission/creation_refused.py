from schedaudit.apiserver.denial import Denier
from schedaudit.rules.admission.common import RefusalRule


class CreationRefused(RefusalRule):
    name = "creation-refused"
    title = "The API server refuses the next pod"
    finds = (
        "A pod that names a missing PriorityClass or RuntimeClass, or contradicts one; and any other refusal "
        "that the cluster itself reports, such as Pod Security, a missing ServiceAccount or a webhook."
    )
    hurts = "The workload is accepted and its pods are not. The reason is only in an event or a ReplicaSet's status."
    example = "A namespace enforces the restricted Pod Security level, and a Deployment runs as root."
    way_out = "Act on the quoted refusal."

    denier = Denier.OTHER
