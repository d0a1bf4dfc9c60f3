namespace: mall
namePrefix: staging-
resources:
  - ../base
transformers:
  - certwire.yaml
