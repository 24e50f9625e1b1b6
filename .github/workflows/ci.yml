name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          # ./dev installs the rest of what it needs.
          - command: ./dev test
          - command: ./dev lint
          - command: packaging/toolchains
            packages: g++ clang-22 llvm-19-dev liblld-19-dev llvm-22-dev liblld-22-dev libzstd-dev zlib1g-dev
    env:
      DEBIAN_FRONTEND: noninteractive
    steps:
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git ${{ matrix.packages }}
      - uses: actions/checkout@v5
      # For ruff, and for the newest compiler and libraries.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
      - run: ${{ matrix.command }}
