# Builds the Python and Node.js packages for each system, and attaches them to a draft release.
# This workflow has been checked with actionlint, but it has never been run.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The oldest systems on offer, because a build runs only where the C library is at least as new.
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup update stable && rustup default stable

      - name: Build the wheel
        uses: pypa/cibuildwheel@v3.2.1
        with:
          output-dir: packages
        env:
          CIBW_BUILD: cp310-manylinux* cp310-macosx*
          CIBW_BEFORE_ALL_LINUX: curl -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal
          CIBW_ENVIRONMENT_LINUX: PATH=$HOME/.cargo/bin:$PATH

      - name: Build the npm package, marked for this system
        working-directory: bindings/node
        run: |
          os=$(node -p process.platform)
          cpu=$(node -p process.arch)
          npm install
          npm pkg set "os[0]=$os" "cpu[0]=$cpu"
          tarball=$(npm pack --silent --ignore-scripts)
          mv "$tarball" "../../packages/${tarball%.tgz}-$os-$cpu.tgz"

      - name: Install both, and run their examples
        run: |
          pip install uv
          checks/bindings/installed packages/*.whl packages/*.tgz

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: packages

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" ./*
        env:
          GH_TOKEN: ${{ github.token }}
