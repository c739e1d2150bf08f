name: Tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  cpu:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14", "3.15"]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run
      # The tests of Ray run in a network namespace, and skip where they may not make one.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
        continue-on-error: true
      - run: .venv/bin/python -m nox -s tests -- -m slow
