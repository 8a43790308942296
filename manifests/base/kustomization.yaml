apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: schedaudit
labels:
  - pairs:
      app.kubernetes.io/name: schedaudit
resources:
  - ../../crds
  - namespace.yaml
  - rbac.yaml
  - default-policy.yaml
  - deployment.yaml
  - availability.yaml
