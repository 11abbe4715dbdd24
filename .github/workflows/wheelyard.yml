# Written by `nox -s ci` from [tool.wheelyard]. Change that, not this file.
name: wheelyard
on:
  push: {branches: [main], tags: [v*]}
  pull_request: {}
  merge_group: {}
  workflow_dispatch:
    inputs:
      build_type: {type: choice, default: Release, options: [Debug, Release, RelWithDebInfo, MinSizeRel]}
permissions: {contents: read}
concurrency:
  group: ${{ github.workflow_ref }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true
defaults: {run: {shell: bash}}
env:
  WHEELYARD_OPTIONS: ${{ inputs.build_type && format('--build-type={0}', inputs.build_type) || '' }}

jobs:
  # Checks that this file is current, and gives the other jobs their matrices.
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    outputs:
      sdist: ${{ steps.plan.outputs.sdist }}
      build: ${{ steps.plan.outputs.build }}
      verify: ${{ steps.plan.outputs.verify }}
      tests_linux: ${{ steps.plan.outputs.tests_linux }}
      tests_macos: ${{ steps.plan.outputs.tests_macos }}
      tests_windows: ${{ steps.plan.outputs.tests_windows }}
      tags: ${{ steps.plan.outputs.tags }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s ci -- --check
      - id: plan
        run: nox -s plan

  # Packs the sdist that the wheels are built from.
  sdist:
    needs: [plan]
    if: ${{ needs.plan.outputs.sdist }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s sdist -- --check-later
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with: {name: 'wheelhouse-sdist-${{ github.run_attempt }}', path: example/wheelhouse/}

  # Builds and tests a backend's wheels, or a preset.
  build:
    name: build ${{ matrix.name }}
    needs: [plan, sdist]
    if: ${{ needs.plan.outputs.build }}
    strategy: {fail-fast: false, matrix: '${{ fromJSON(needs.plan.outputs.build) }}'}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.timeout }}
    env:
      PREPARE: ${{ matrix.prepare }}
      SESSION: ${{ matrix.session }}
      WHEELYARD_CI_OPTIONS: ${{ matrix.options }}
      WHEELYARD_CI_TAGS: ${{ needs.plan.outputs.tags }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: echo "WHEELYARD_CACHE=$RUNNER_TEMP/wheelyard" >> "$GITHUB_ENV"
      - id: cache
        uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        if: ${{ github.ref_type != 'tag' }}
        with:
          path: |-
            ${{ env.WHEELYARD_CACHE }}/ccache
            ${{ env.WHEELYARD_CACHE }}/zig
            ${{ env.WHEELYARD_CACHE }}/store/dependency-*
          key: wheelyard-tinyinfer-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: wheelyard-tinyinfer-${{ matrix.name }}-
      - run: python -m pip install -r requirements-dev.txt -e .
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-sdist-*, path: example/wheelhouse/incoming}
      - run: sudo apt-get update && sudo apt-get install -y qemu-user-static
        if: ${{ matrix.emulate }}
      - run: nox -s "$PREPARE"
        if: ${{ matrix.prepare }}
      - run: nox -s "$SESSION"
      - run: nox -s verify
        if: ${{ !cancelled() && matrix.tests }}
      - uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        if: ${{ always() && steps.cache.outputs.cache-primary-key }}
        with:
          path: |-
            ${{ env.WHEELYARD_CACHE }}/ccache
            ${{ env.WHEELYARD_CACHE }}/zig
            ${{ env.WHEELYARD_CACHE }}/store/dependency-*
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with:
          name: wheelhouse-build-${{ matrix.name }}-${{ github.run_attempt }}
          path: example/wheelhouse/

  # Tests the wheels of a backend that has a verify-runner.
  verify:
    name: verify ${{ matrix.name }}
    needs: [plan, build]
    if: ${{ !cancelled() && needs.plan.outputs.verify }}
    strategy: {fail-fast: false, matrix: '${{ fromJSON(needs.plan.outputs.verify) }}'}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.timeout }}
    env:
      WHEELYARD_CI_OPTIONS: ${{ matrix.options }}
      WHEELYARD_CI_TAGS: ${{ needs.plan.outputs.tags }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install -r requirements-dev.txt -e .
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: 'wheelhouse-build-${{ matrix.name }}-*', path: example/wheelhouse/incoming}
      - run: nox -s verify
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with:
          name: wheelhouse-verify-${{ matrix.name }}-${{ github.run_attempt }}
          path: |-
            example/wheelhouse/records
            example/wheelhouse/logs

  # One of the project's own jobs.
  tests_linux:
    needs: [plan]
    if: ${{ needs.plan.outputs.tests_linux }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s lint
      - run: nox -s tests

  # One of the project's own jobs.
  tests_macos:
    needs: [plan]
    if: ${{ needs.plan.outputs.tests_macos }}
    runs-on: macos-15-intel
    timeout-minutes: 120
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s tests -- tests/unit

  # One of the project's own jobs.
  tests_windows:
    needs: [plan]
    if: ${{ needs.plan.outputs.tests_windows }}
    runs-on: windows-2025
    timeout-minutes: 120
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s tests -- tests/unit

  # Merges the results and applies the gate. Make this the only required check.
  status:
    needs: [plan, sdist, build, verify, tests_linux, tests_macos, tests_windows]
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install -r requirements-dev.txt -e .
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: example/wheelhouse/incoming}
      - run: nox -s status -- --waive=linux.cuda118 --waive=linux.cuda118-trt86
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with:
          name: report
          path: |-
            example/wheelhouse/report.html
            example/wheelhouse/junit.xml
          overwrite: true
      - name: Fail if any job did
        if: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
        run: exit 1
