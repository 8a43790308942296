apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: schedaudit
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # An operator that is not ready must never hold up a drain.
  selector:
    matchLabels:
      app.kubernetes.io/name: schedaudit
---
# The replicas would create this themselves, but then uninstalling would leave it behind.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: schedaudit
