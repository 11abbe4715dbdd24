# Written by `nox -s ci` from [tool.wheelyard]. Change that, not this file.
name: wheelyard docs
on:
  pull_request: {types: [opened, reopened, synchronize, labeled], paths: [docs/**, example/**, mkdocs.yml]}
permissions: {contents: read}
concurrency:
  group: ${{ github.workflow_ref }}-${{ github.event.pull_request.number || github.run_id }}-${{ github.event.label.name }}
  cancel-in-progress: true
defaults: {run: {shell: bash}}

jobs:
  # Builds a pull request's docs.
  docs:
    if: ${{ github.event.pull_request.head.repo.full_name == github.repository && github.event.action != 'labeled' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s docs
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with:
          name: wheelhouse-docs-1
          path: |-
            example/wheelhouse/docs
            example/wheelhouse/logs
          overwrite: true

  # Builds a fork's, with no secrets, each time that a maintainer adds the label.
  docs_from_fork:
    if: ${{ github.event.pull_request.head.repo.full_name != github.repository && github.event.action == 'labeled' && github.event.label.name == 'build-docs' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s docs
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with:
          name: wheelhouse-docs_from_fork-1
          path: |-
            example/wheelhouse/docs
            example/wheelhouse/logs
          overwrite: true
