# The KRM function as a container, for kpt and kustomize. From the repository's root:
#   docker build -f functions/kpt/Dockerfile -t certwire:0.1.0 .
FROM rust:1-alpine3.22 AS build
# Alpine drops old package versions, so a pin would stop the build.
# hadolint ignore=DL3018
RUN apk add --no-cache musl-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM scratch
COPY --from=build /src/target/release/certwire /certwire
# Hosts run functions as `nobody`, by name.
COPY --from=build /etc/passwd /etc/passwd
USER 65534
ENTRYPOINT ["/certwire"]
