# Copy this beside the outermost kustomization, and list it last under `transformers`.
apiVersion: certwire.dev/v1alpha1
kind: Certwire
metadata:
  name: certwire
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: certwire
spec: {}
