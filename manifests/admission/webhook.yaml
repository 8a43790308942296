apiVersion: v1
kind: Service
metadata:
  name: schedaudit-admission
spec:
  selector:
    app.kubernetes.io/name: schedaudit
  ports:
    - {name: https, port: 443, targetPort: admission}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: schedaudit
webhooks:
  - name: workloads.schedaudit.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: schedaudit-admission, namespace: schedaudit, path: /workloads}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets, deployments, replicasets, statefulsets]
        operations: [CREATE, UPDATE]
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [cronjobs, jobs]
        operations: [CREATE, UPDATE]
      - apiGroups: [argoproj.io]
        apiVersions: [v1alpha1]
        resources: [rollouts]
        operations: [CREATE, UPDATE]
    # The operator admits these anyway. Excluding them here avoids the timeout when it is down.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, schedaudit]}
    matchConditions:
      - name: not-a-system-controller
        expression: >-
          request.userInfo.username != 'system:kube-controller-manager' &&
          !request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: schedaudit-admission
rules:
  # The webhook needs these to recognise the rollback of a StatefulSet or DaemonSet.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: schedaudit-admission
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: schedaudit-admission}
subjects:
  - {kind: ServiceAccount, name: schedaudit, namespace: schedaudit}
