# A dedicated CA signs the serving certificate, so that a renewal does not change what the API server trusts.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: schedaudit-root
  namespace: schedaudit
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: schedaudit-ca
  namespace: schedaudit
spec:
  isCA: true
  commonName: schedaudit-ca
  duration: 87600h
  secretName: schedaudit-ca
  issuerRef: {name: schedaudit-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: schedaudit-ca
  namespace: schedaudit
spec:
  ca: {secretName: schedaudit-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: schedaudit-admission
  namespace: schedaudit
spec:
  dnsNames: [schedaudit-admission.schedaudit.svc]
  secretName: schedaudit-admission-tls
  issuerRef: {name: schedaudit-ca}
