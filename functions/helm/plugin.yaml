apiVersion: v1
name: certwire
version: 0.2.0
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: certwire
      args: [--helm-4]
