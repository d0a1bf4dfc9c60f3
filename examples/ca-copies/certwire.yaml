apiVersion: certwire.dev/v1alpha1
kind: Certwire
metadata:
  name: console
spec:
  namespace: console
  bundles:
    - from: {secret: private-ca, key: ca.crt}
      to: Secret/tls-ca
      key: cacerts.pem
    - from: {secret: private-ca, key: ca.crt}
      to: Secret/agents/console-ca
      key: ca-bundle
    - from: {secret: private-ca, key: ca.crt}
      to: Secret/tls-ca-additional
      key: ca-additional.pem
      create: false # Only some installs have this Secret.
