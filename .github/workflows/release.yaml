# The repository's settings say where the images go:
#   the variable IMAGE_PREFIX, as HOST/OWNER in lower case;
#   the variable REGISTRY_USER and the secret REGISTRY_PASSWORD, unless the registry is GitHub's own.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  settings:
    runs-on: ubuntu-24.04
    steps:
      - name: Know where the images go
        env:
          IMAGE_PREFIX: ${{ vars.IMAGE_PREFIX }}
        run: ': "${IMAGE_PREFIX:?set this variable of the repository to HOST/OWNER}"'

  check:
    uses: ./.github/workflows/check.yaml

  build:
    needs: [settings, check]
    strategy:
      matrix:
        include:
          - {target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-latest}
          - {target: aarch64-apple-darwin, runner: macos-latest}
          - {target: x86_64-pc-windows-msvc, runner: windows-latest, suffix: .exe}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
      BINARY: certwire${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build
        run: |
          rustup target add "$TARGET"
          cargo build --release --locked --target "$TARGET"
          cp "target/$TARGET/release/$BINARY" .
      - name: Try the binary
        run: |
          test "$("./$BINARY" --version)" = "certwire ${GITHUB_REF_NAME#v}"
          "./$BINARY" --one-off < examples/webhook/manifests.yaml | grep -c caBundle
      - name: Pack
        run: tar czf "certwire-$TARGET.tar.gz" "$BINARY" LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: certwire-*.tar.gz

  images:
    needs: build
    strategy:
      matrix:
        include:
          - {arch: amd64, target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {arch: arm64, target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      ARCH: ${{ matrix.arch }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: ${{ matrix.target }}
      - name: Build
        run: |
          tar xzf "certwire-$TARGET.tar.gz" certwire
          docker build --file functions/kpt/Dockerfile --tag "certwire:$ARCH" .
          docker build --file functions/argocd/Dockerfile --tag "certwire-argocd:$ARCH" .
      - name: Try the images
        run: |
          confined=(--rm --interactive --network none --read-only)
          docker run "${confined[@]}" --user nobody "certwire:$ARCH" --one-off < examples/webhook/manifests.yaml | grep -c caBundle
          docker run "${confined[@]}" --tmpfs /tmp "certwire-argocd:$ARCH" \
            cp /usr/local/bin/certwire /home/argocd/cmp-server/config/plugin.yaml /tmp
      - name: Pack
        run: docker save --output "images-$ARCH.tar" "certwire:$ARCH" "certwire-argocd:$ARCH"
      - uses: actions/upload-artifact@v4
        with:
          name: images-${{ matrix.arch }}
          path: images-*.tar

  publish:
    needs: images
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE_PREFIX: ${{ vars.IMAGE_PREFIX }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Pack the Helm plugins
        run: |
          for archive in certwire-*.tar.gz; do
            target=$(basename "${archive#certwire-}" .tar.gz)
            mkdir "$target"
            tar xzf "$archive" -C "$target"
            functions/helm/pack.sh "$target"/certwire* "$target"
          done
          sha256sum certwire-*.tar.gz certwire-*.tgz > SHA256SUMS
      - name: Log in to the registry
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_PASSWORD: ${{ vars.REGISTRY_USER == '' && github.token || secrets.REGISTRY_PASSWORD }}
        run: docker login --username "$REGISTRY_USER" --password-stdin "${IMAGE_PREFIX%%/*}" <<< "$REGISTRY_PASSWORD"
      - name: Publish the images
        run: |
          for archive in images-*.tar; do docker load --input "$archive"; done
          for name in certwire certwire-argocd; do
            image=$IMAGE_PREFIX/$name:${GITHUB_REF_NAME#v}
            for arch in amd64 arm64; do
              docker tag "$name:$arch" "$image-$arch"
              docker push "$image-$arch"
            done
            docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
            echo "- Image: \`$image\`" >> notes.md
          done
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes --notes "$(cat notes.md)" \
            certwire-*.tar.gz certwire-*.tgz SHA256SUMS
