# This component makes the operator copy its reports to OpenReports. List it under `components` in your overlay.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: schedaudit}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --openreports=auto
