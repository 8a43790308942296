apiVersion: v1
kind: ServiceAccount
metadata:
  name: schedaudit
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: schedaudit
rules:
  # The audited resources are read-only. SECURITY.md must list every permission.
  - apiGroups: [""]
    resources:
      - events
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - resourcequotas
      - services
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [get, list, watch]

  # The operator writes only its own resources and events.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [schedaudit.io]
    resources: [auditpolicies]
    verbs: [get, list, watch, create]
  - apiGroups: [schedaudit.io]
    resources: [auditpolicies]
    resourceNames: [default]
    verbs: [update]
  - apiGroups: [schedaudit.io]
    resources: [auditpolicies/status]
    verbs: [update]
  - apiGroups: [schedaudit.io]
    resources: [auditreports]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: schedaudit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: schedaudit}
subjects:
  - {kind: ServiceAccount, name: schedaudit, namespace: schedaudit}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: schedaudit
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: schedaudit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: schedaudit}
subjects:
  - {kind: ServiceAccount, name: schedaudit, namespace: schedaudit}
---
# Whoever may view a namespace may read its reports.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: schedaudit-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [schedaudit.io]
    resources: [auditreports]
    verbs: [get, list, watch]
