# Written by `nox -s ci` from [tool.wheelyard]. Change that, not this file.
name: wheelyard
on:
  push: {branches: [main, master], tags: [v*]}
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
      check_release: ${{ steps.plan.outputs.check_release }}
      tags: ${{ steps.plan.outputs.tags }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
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
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
      - run: nox -s sdist -- --check-later
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with: {name: 'wheelhouse-sdist-${{ github.run_attempt }}', path: wheelhouse/}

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
          key: wheelyard-tiny-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: wheelyard-tiny-${{ matrix.name }}-
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-sdist-*, path: wheelhouse/incoming}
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
        with: {name: 'wheelhouse-build-${{ matrix.name }}-${{ github.run_attempt }}', path: wheelhouse/}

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
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: 'wheelhouse-build-${{ matrix.name }}-*', path: wheelhouse/incoming}
      - run: nox -s verify
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with:
          name: wheelhouse-verify-${{ matrix.name }}-${{ github.run_attempt }}
          path: |-
            wheelhouse/records
            wheelhouse/logs

  # Merges the results and applies the gate. Make this the only required check.
  status:
    needs: [plan, sdist, build, verify]
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: nox -s status compare -- --repository=pypi
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with:
          name: report
          path: |-
            wheelhouse/report.html
            wheelhouse/junit.xml
          overwrite: true
      - name: Fail if any job did
        if: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
        run: exit 1

  # Uploads the release. It installs by a lock, and builds and tests nothing.
  publish_release:
    needs: [plan, status]
    if: ${{ !cancelled() && needs.status.result == 'success' && github.event_name == 'push' && github.ref_type == 'tag' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions: {contents: read, id-token: write}
    environment: pypi
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -P -m pip install --require-hashes -r wheelyard.lock
      - run: python -P -m pip install --no-deps --no-build-isolation 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: nox --script-mode=none -s publish -- --repository=pypi --yes --check-later

  # Installs the release from the index and tests it, with no right to upload.
  check_release:
    name: check ${{ matrix.name }}
    needs: [plan, publish_release]
    if: ${{ !cancelled() && needs.publish_release.result == 'success' }}
    strategy: {fail-fast: false, matrix: '${{ fromJSON(needs.plan.outputs.check_release) }}'}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.timeout }}
    env:
      PREPARE: ${{ matrix.prepare }}
      WHEELYARD_CI_OPTIONS: ${{ matrix.options }}
      WHEELYARD_CI_TAGS: ${{ needs.plan.outputs.tags }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: sudo apt-get update && sudo apt-get install -y qemu-user-static
        if: ${{ matrix.emulate }}
      - run: nox -s "$PREPARE"
        if: ${{ matrix.prepare }}
      - run: nox -s publish -- --repository=pypi --check
