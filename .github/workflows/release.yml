# A tag such as v0.2.0 builds the programs for every system, and drafts a release with them and with an
# image that has no owner. The secret PUBLISHER_KEY is the PEM key that its nodes trust for upgrades.
# The controller's image and its chart go to the variable RELEASE_REGISTRY, a HOST/PATH that anyone may
# pull from, with the secret REGISTRY_LOGINS, a Docker config. A run by hand only builds.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

defaults:
  run:
    shell: bash

jobs:
  controller:
    if: github.event_name == 'push'
    runs-on: ubuntu-22.04
    timeout-minutes: 90
    outputs:
      image: ${{ steps.publish.outputs.image }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build
        run: cargo build --release --locked --package assnetes --bin kubepkg
      - name: Publish
        id: publish
        env:
          RELEASE_REGISTRY: ${{ vars.RELEASE_REGISTRY }}
          REGISTRY_LOGINS: ${{ secrets.REGISTRY_LOGINS }}
        run: |
          (umask 077 && echo "${REGISTRY_LOGINS:?is not set}" > "$RUNNER_TEMP/logins.json")
          target/release/kubepkg publish-controller "${RELEASE_REGISTRY:?is not set}" \
            --registry-config "$RUNNER_TEMP/logins.json" --output json > published.json
          echo "image=$(jq --raw-output .image published.json)" >> "$GITHUB_OUTPUT"

  build:
    needs: controller
    if: ${{ !failure() && !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # The older glibc of 22.04 lets these run on Debian 12.
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm}
          - {target: x86_64-pc-windows-gnu, runner: ubuntu-24.04}
          - {target: aarch64-apple-darwin, runner: macos-15}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      # What `bootstrap` installs when it is given no registry.
      ASSNETES_CONTROLLER_IMAGE: ${{ needs.controller.outputs.image }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Install mingw-w64
        if: contains(matrix.target, 'windows')
        run: sudo apt-get update && sudo apt-get install --yes gcc-mingw-w64-x86-64-win32
      - name: Build
        run: cargo build --release --locked --target "$TARGET" --package assnetes
      - name: Run a program
        if: ${{ !contains(matrix.target, 'windows') }}
        run: '"target/$TARGET/release/1sctl" выполнить examples/программы/ндс.os'
      - name: Pack
        run: |
          name="assnetes-$TARGET"
          mkdir "$name" dist
          cp LICENSE README.md CHANGELOG.md "$name"
          if [[ $TARGET == *windows* ]]; then
            cp "target/$TARGET/release/"{kubepkg,1sctl,1сctl}.exe "$name"
            python3 -m zipfile --create "dist/$name.zip" "$name"
          else
            cp "target/$TARGET/release/"{kubepkg,1sctl,1сctl} "$name"
            tar -czf "dist/$name.tar.gz" "$name"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  run-on-windows:
    needs: build
    if: ${{ !failure() && !cancelled() }}
    runs-on: windows-2022
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: x86_64-pc-windows-gnu
      - name: Run the programs
        run: |
          python -m zipfile --extract assnetes-x86_64-pc-windows-gnu.zip .
          programs=assnetes-x86_64-pc-windows-gnu
          "$programs/1sctl.exe" выполнить examples/программы/ндс.os
          "$programs/1sctl.exe" проверить packages/assnetes-obrabotki/obrabotki
          "$programs/kubepkg.exe" repo keygen key

  image:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95.0-bookworm
      # The image's Debian packages are unpacked in a user namespace.
      options: --privileged
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: cargo xtask setup && cargo build --release --locked --package assnetes
      - name: Bake
        env:
          PUBLISHER_KEY: ${{ secrets.PUBLISHER_KEY }}
        run: |
          mkdir -p dist ~/.config/assnetes
          (umask 077 && echo "${PUBLISHER_KEY:?is not set}" > ~/.config/assnetes/publisher.key)
          version="${GITHUB_REF_NAME#v}"
          for format in vhdx qcow2 ova; do
            target/release/1sctl image build --ownerless --image-version "$version" --out "dist/assnetes-$version.$format"
          done
          target/release/1sctl image upgrade "dist/assnetes-$version.qcow2" --out "dist/assnetes-$version.upgrade"
      - uses: actions/upload-artifact@v4
        with:
          name: image
          path: dist/*
          if-no-files-found: error

  draft:
    if: github.event_name == 'push'
    needs: [build, run-on-windows, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum assnetes-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "Assnetes $GITHUB_REF_NAME" \
            --notes "CHANGELOG.md, in each archive, says what is new and how to upgrade." assnetes-* SHA256SUMS
