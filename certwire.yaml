# Configures the pipeline of the Kptfile beside it. docs/configuration.md lists the fields.
apiVersion: certwire.dev/v1alpha1
kind: Certwire
metadata:
  name: certwire
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # kpt writes private keys into the package: new Secrets to certwire-secrets.yaml, which git ignores, and a Secret
  # that you brought to its own file. Add `keys-on-disk` here once git ignores such files too.
  allow: []
