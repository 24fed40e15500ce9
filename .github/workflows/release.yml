name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  helper:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: linux-x86_64 }
          - { runner: ubuntu-24.04-arm, platform: linux-aarch64 }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build the helper
        run: cp "$(agent-side/packaging/build-helper "$PLATFORM" . target)" .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: hookgate-helper
          if-no-files-found: error

  build:
    needs: helper
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: actions/download-artifact@v5
        with:
          pattern: linux-*
          path: helpers
      - name: Build the packages
        run: agent-side/packaging/build-release --out dist --helpers helpers
      - name: Try the archive
        run: |
          prefix=$(mktemp -d)
          tar -xzf dist/*.tar.gz -C "$prefix" --strip-components 1
          "$prefix/bin/hookgate" check read README.md
          status=0
          "$prefix/bin/hookgate" check delete docs || status=$?
          test "$status" = 3
          if [ "$GITHUB_REF_TYPE" = tag ]; then
            test "$("$prefix/bin/hookgate-helper" --version)" = "hookgate-helper ${GITHUB_REF_NAME#v}"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: packages-*
          path: packages
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          # Each platform brings the same launcher for npm.
          for file in packages/*/*; do cp "$file" .; done
          sha256sum hookgate* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes hookgate* SHA256SUMS
