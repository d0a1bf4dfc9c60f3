# The KRM function as a container, for kpt and kustomize. From the repository's root, with a static Linux binary there:
#   docker build -f functions/kpt/Dockerfile -t certwire .
# A binary that is not static needs a BASE that has its libraries.
ARG BASE=scratch
# hadolint ignore=DL3006
FROM ${BASE}
ARG BINARY=certwire
COPY ${BINARY} /usr/local/bin/certwire
# kpt and kustomize run a function as `nobody`, by name.
COPY functions/kpt/passwd /etc/passwd
USER 65534:65534
ENTRYPOINT ["/usr/local/bin/certwire"]
