# This installs the operator with the admission webhook.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: schedaudit
labels:
  - pairs:
      app.kubernetes.io/name: schedaudit
resources:
  - ../base
  - webhook.yaml
  - self-signed.yaml
patches:
  - target: {kind: Deployment, name: schedaudit}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --admission-address=:9443
      - op: add
        path: /spec/template/spec/containers/0/ports/-
        value: {name: admission, containerPort: 9443}
