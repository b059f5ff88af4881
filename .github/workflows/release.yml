# Builds the archives, wheels and npm packages of a tag. It publishes nothing.
# The action looks for the archives among the files of the tag's release.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: linux-x64, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, platform: linux-arm64, target: aarch64-unknown-linux-musl }
          - { runner: macos-15-intel, platform: darwin-x64, target: x86_64-apple-darwin }
          - { runner: macos-15, platform: darwin-arm64, target: aarch64-apple-darwin }
          - { runner: windows-2025, platform: win32-x64, target: x86_64-pc-windows-gnu }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET_TRIPLE: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET_TRIPLE" && rustup default 1.95
      - run: cargo xtask package "$PLATFORM" dist
      - name: Run the suite from the archive
        run: |
          mkdir unpacked
          tar -xzf "dist/claude-cassette-$PLATFORM.tar.gz" -C unpacked
          unpacked/claude-cassette conform
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.platform }}", path: dist }
