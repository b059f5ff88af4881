# Builds the binaries, wheels and npm packages of a tag. It publishes nothing.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: linux-x64 }
          - { runner: ubuntu-24.04-arm, platform: linux-arm64 }
          - { runner: macos-15-intel, platform: darwin-x64 }
          - { runner: macos-15, platform: darwin-arm64 }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      # On Linux this builds against an old glibc, and the other packages take the same binaries.
      - uses: PyO3/maturin-action@v1
        with: { args: --release --out dist, manylinux: "2_28", rust-toolchain: "1.95" }
      - name: Pack the binaries and the npm packages
        env:
          CARGO_TARGET_DIR: ${{ runner.temp }}/target
        run: |
          sudo chown -R "$USER" dist
          unzip -j dist/*.whl '*/scripts/*' -d binaries
          binaries/claude-cassette conform
          tar -czf "dist/claude-cassette-$PLATFORM.tar.gz" -C binaries .
          cargo xtask npm binaries/claude-cassette "$PLATFORM" dist
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.platform }}", path: dist }
