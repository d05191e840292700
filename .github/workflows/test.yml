name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install the oldest Rust that the project supports
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"

      # The tests' scripts are written for a recent bash and GNU's tools, and some call `setsid`.
      - name: Install the tools that the tests' scripts call
        if: runner.os == 'macOS'
        run: |
          brew install bash coreutils grep util-linux
          mkdir "$RUNNER_TEMP/bin"
          ln -s "$(brew --prefix util-linux)/bin/setsid" "$RUNNER_TEMP/bin"
          {
            echo "$RUNNER_TEMP/bin"
            echo "$(brew --prefix coreutils)/libexec/gnubin"
            echo "$(brew --prefix grep)/libexec/gnubin"
          } >>"$GITHUB_PATH"

      - run: cargo test --locked --no-fail-fast
