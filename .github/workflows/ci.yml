name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run

  check:
    strategy:
      fail-fast: false
      matrix:
        goal: [compat, cross, sanitize]
    runs-on: ubuntu-latest
    # `make cross` takes its guests' Python from Debian's archive, which has both architectures.
    container: ${{ matrix.goal == 'cross' && 'python:3.11-bookworm' || '' }}
    steps:
      - uses: actions/checkout@v6
      - if: matrix.goal == 'cross'
        run: apt-get update && apt-get install -y qemu-user crossbuild-essential-arm64
      - if: matrix.goal != 'cross'
        uses: actions/setup-python@v6
        with:
          python-version: |
            3.11
            3.12
            3.13
      - run: make ${{ matrix.goal }}

  wheels:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-15-intel, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "cibuildwheel==4.*" && cibuildwheel
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
