# Pushing a tag such as v0.1.0 publishes the image, both charts and the plugin's archives.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  VERSION: ${{ github.ref_name }}

jobs:
  check:
    uses: ./.github/workflows/check.yaml

  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install
      - name: Check that the tag is the workspace's version
        run: test "v$(cargo pkgid kubework-agent | sed 's/.*[@#]//')" = "$VERSION"

  image:
    needs: [check, version]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build, start and push
        env:
          ARCH: ${{ matrix.arch }}
          TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${VERSION#v}-$ARCH"
          docker build --file Containerfile --tag "$image" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          for program in /work-agent /work-populator /work-webhook /work; do
            docker run --rm --read-only --cap-drop ALL "$image" "$program" --version
          done
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"

  plugin:
    needs: [check, version]
    strategy:
      matrix:
        include:
          # musl, so that one Linux archive runs on every distribution.
          - {platform: linux_amd64, target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {platform: linux_arm64, target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
          - {platform: darwin_amd64, target: x86_64-apple-darwin, runner: macos-15}
          - {platform: darwin_arm64, target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install && rustup target add "$TARGET"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Build and pack
        run: |
          cargo build --release --locked --target "$TARGET" --bin kubectl-work
          mkdir archive
          cp "target/$TARGET/release/kubectl-work" plugin/kubectl_complete-work LICENSE archive
          tar -czf "kubectl-work_${VERSION}_$PLATFORM.tar.gz" -C archive \
            kubectl-work kubectl_complete-work LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: kubectl-work_*.tar.gz
          if-no-files-found: error

  publish:
    needs: [image, plugin]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the images under one tag
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${VERSION#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Point the charts at the image, and push them
        run: |
          repository="ghcr.io/${GITHUB_REPOSITORY,,}"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for chart in work-hub work-agent work-populator; do
            sed -i -e '/No image is published/d' -e "s|localhost/kubework|$repository|" \
              "charts/$chart/values.yaml"
            helm package "charts/$chart" --destination dist
            helm push "dist/$chart-${VERSION#v}.tgz" "oci://$repository/charts"
          done
      - name: Write the checksums and the krew manifest
        working-directory: dist
        run: |
          export HOMEPAGE="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          export BASE_URL="$HOMEPAGE/releases/download/$VERSION"
          sha256sum -- *.tar.gz *.tgz >SHA256SUMS
          for platform in linux_amd64 linux_arm64 darwin_amd64 darwin_arm64; do
            sum=$(grep "_$platform.tar.gz" SHA256SUMS | cut -d' ' -f1)
            export "SHA256_${platform^^}=$sum"
          done
          # Only these: the caveat's $HOME is for the user's shell.
          envsubst "$(printf '$%s ' VERSION HOMEPAGE BASE_URL "${!SHA256_@}")" <../plugin/krew/work.yaml.in >work.yaml
      - name: Publish, as a pre-release if the version has a suffix
        run: |
          prerelease=false
          if [[ ${VERSION%%+*} == *-* ]]; then prerelease=true; fi
          gh release create "$VERSION" --verify-tag --generate-notes "--prerelease=$prerelease" dist/*
