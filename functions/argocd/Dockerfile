# The Argo CD sidecar. From the repository's root:
#   docker build -f functions/argocd/Dockerfile -t certwire-argocd:0.1.0 .
FROM rust:1-alpine3.22 AS build
# Alpine drops old package versions, so a pin would stop the build.
# hadolint ignore=DL3018
RUN apk add --no-cache musl-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM alpine:3.22
# hadolint ignore=DL3018
RUN apk add --no-cache git helm kustomize
COPY --from=build /src/target/release/certwire /usr/local/bin/certwire
COPY functions/argocd/plugin.yaml /home/argocd/cmp-server/config/plugin.yaml
USER 999
