# CI uses the versions in constraints.txt, but `pip install` gives users any version that pyproject.toml allows.
name: Dependencies

on:
  schedule:
    - cron: "17 4 * * 1"
  pull_request:
    paths: [pyproject.toml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        target: [test-newest, test-lowest]
    runs-on: ubuntu-latest
    container: {image: "python:3.11-bookworm", options: --init}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: make ${{ matrix.target }}
