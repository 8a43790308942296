"""A ReplicaSet is a workload of its own unless a modelled kind owns it."""

from schedaudit.cluster.workloads.base import Replicated


class ReplicaSet(Replicated):
    short_name = "rs"
    editable_fields = ("template", "replicas")
