# What a score plugin reads from its arguments, for Deployment healthy and node-3 of inputs/conflicts.yaml.
pod.kind: Pod
pod.namespace: healthy
pod.labels["app"]: healthy
pod.ref.kind: Pod
pod.ref.namespace: healthy
pod.node: ""
pod.phase: ""
pod.finished: false
pod.terminating: false
pod.preempted: false
pod.is_static: false
pod.deletion_cost: 0
pod.waiting: null
pod.annotation("absent"): ""
pod.shape.priority: 0
pod.shape.demands.requests["cpu"]: 100
pod.shape.spec.containers[0].image: example.com/app:1
node.kind: Node
node.name: node-3
node.namespace: ""
node.ref.name: node-3
node.metadata.name: node-3
node.labels: {kubernetes.io/hostname: node-3, preferred: "true"}
node.allocatable: {cpu: 4000, memory: 8589934592, pods: 110}
node.annotation("absent"): ""
node.is_live: false
node.spec.unschedulable: false
node.spec.taints[0].key: spot
node.spec.taints[0].value: "true"
node.spec.taints[0].effect: PreferNoSchedule
node.status.allocatable["cpu"]: "4"
node.status.images[0].names[0]: example.com/other:1
node.status.images[0].size_bytes: 1000
node.status.node_info.kubelet_version: v1.34.3
