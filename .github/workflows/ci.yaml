name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 25
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - run: .ci/run

  lowest-versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 25
    env:
      CI: ""
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: make test-lowest

  other-systems:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 25
    strategy:
      fail-fast: false
      matrix:
        system: [macos-14, windows-2022]
    env:
      # Tests skip what needs Open3D, Triton or a browser, unless CI is set.
      CI: ""
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - run: pip install -e ".[test]"
      - run: >-
          pytest -n 2 --dist loadfile tests/test_ops.py tests/test_files.py tests/test_outputs.py tests/test_furniture.py
          tests/test_first_run.py tests/test_stages.py
