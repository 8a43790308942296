# The same object serves the operator (kubectl apply) and the commands (--policy).
apiVersion: schedaudit.io/v1alpha1
kind: AuditPolicy
metadata:
  name: example
spec:
  namespaces:
    exclude: ["sandbox-*"]
  triggers: [now, restart, rollout, scale, drain]
  waivers:
    - name: user-service
      rule: repelled-label
      reason: The label goes away with the next release.
