apiVersion: certwire.dev/v1alpha1
kind: Certwire
metadata:
  name: policy
spec:
  instance: authorization
  servers:
    - service: policy
      secret: policy-tls
  apiServerWebhooks:
    - type: authorization
      service: policy
      url: https://10.96.0.50/authorize
