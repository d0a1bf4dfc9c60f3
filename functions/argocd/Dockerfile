# Brings certwire to the Argo CD sidecar. From the repository's root, with a static Linux binary there:
#   docker build -f functions/argocd/Dockerfile -t certwire-argocd .
# BASE needs `cp`, with which an init container hands both files to the sidecar.
ARG BASE=busybox:1.37
FROM ${BASE}
ARG BINARY=certwire
COPY ${BINARY} /usr/local/bin/certwire
COPY functions/argocd/plugin.yaml /home/argocd/cmp-server/config/plugin.yaml
USER 999
