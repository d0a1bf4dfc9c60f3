replicaCount: 2

# Any image with Python 3 will do: the server comes from a ConfigMap.
image:
  repository: python
  tag: 3.13-alpine
