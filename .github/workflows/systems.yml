# .ci/run tries everything on Linux. This tries the main job on the other two systems.
name: Windows and macOS
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  main-job:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.symlinks true # phasegate/ links to the three other folders
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install '.[dev,postgres]'
      - run: phasegate demo
      - run: xargs python -m pytest -q < tests/windows/portable.txt
