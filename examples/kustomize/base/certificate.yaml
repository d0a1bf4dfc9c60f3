apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
  namespace: system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: guard
  namespace: system
spec:
  secretName: guard-tls
  dnsNames: [guard.system.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: {kind: Issuer, name: self-signed}
