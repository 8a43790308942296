# The operator fills this Secret, renews it, and keeps the webhook's caBundle in step with it.
apiVersion: v1
kind: Secret
metadata:
  name: schedaudit-admission-tls
  labels:
    schedaudit.io/self-signed: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: schedaudit-self-signed
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [schedaudit-admission-tls]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: schedaudit-self-signed
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: schedaudit-self-signed}
subjects:
  - {kind: ServiceAccount, name: schedaudit, namespace: schedaudit}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: schedaudit-self-signed
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [schedaudit]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: schedaudit-self-signed
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: schedaudit-self-signed}
subjects:
  - {kind: ServiceAccount, name: schedaudit, namespace: schedaudit}
