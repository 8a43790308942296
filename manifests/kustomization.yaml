# The resources live in base/, because an overlay cannot build on a folder that contains it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
