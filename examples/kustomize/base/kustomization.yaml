resources:
  - server.yaml
  - webhooks.yaml
  - certificate.yaml
