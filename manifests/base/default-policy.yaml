# kubectl cannot create a CRD and an object of it in one run. So the operator creates the AuditPolicy `default`
# from this spec, and applies it again only when it changes. Until then the policy is yours to edit or delete.
apiVersion: v1
kind: ConfigMap
metadata:
  name: schedaudit-default-policy
data:
  spec: "{}"
