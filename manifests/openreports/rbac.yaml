apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: schedaudit-openreports
  labels:
    app.kubernetes.io/name: schedaudit
rules:
  - apiGroups: [openreports.io]
    resources: [reports]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports]
    verbs: [list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: schedaudit-openreports
  labels:
    app.kubernetes.io/name: schedaudit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: schedaudit-openreports}
subjects:
  - {kind: ServiceAccount, name: schedaudit, namespace: schedaudit}
