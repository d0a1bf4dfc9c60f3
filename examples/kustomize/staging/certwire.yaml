apiVersion: certwire.dev/v1alpha1
kind: Certwire
metadata:
  name: certwire
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: certwire
spec: {}
