# This installs the operator with the admission webhook and a certificate from cert-manager.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: schedaudit
resources:
  - ../admission
  - certificate.yaml
patches:
  - target: {kind: ValidatingWebhookConfiguration, name: schedaudit}
    patch: |
      - op: add
        path: /metadata/annotations
        value: {cert-manager.io/inject-ca-from: schedaudit/schedaudit-admission}
  - target: {name: schedaudit-self-signed|schedaudit-admission-tls}
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata: {name: any}
