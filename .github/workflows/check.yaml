# What every change must pass, and a release too.
name: Check

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.script }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/run, .ci/released, .ci/packages, .ci/deny advisories]
    steps:
      - uses: actions/checkout@v4
        with:
          # .ci/released builds the released commit.
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kubework
          key: ${{ matrix.script }}-${{ hashFiles('.ci/*', 'rust-toolchain.toml', 'tests/src/programs/*') }}
      - run: ${{ matrix.script }}
