# Written by `nox -s ci` from [tool.wheelyard]. Change that, not this file.
name: wheelyard
on:
  push: {branches: [main, master]}
  pull_request: {types: [opened, reopened, synchronize, labeled, unlabeled]}
  release: {types: [published]}
  merge_group: {}
  workflow_dispatch:
    inputs:
      build_type: {type: choice, default: Release, options: [Debug, Release, RelWithDebInfo, MinSizeRel]}
  schedule:
    - cron: 0 0 * * 1
permissions: {contents: read}
concurrency:
  group: ${{ github.workflow_ref }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true
defaults: {run: {shell: bash}}
env:
  WHEELYARD_OPTIONS: ${{ github.event_name == 'schedule' && '--nightly' || '' }} ${{ github.event_name == 'pull_request' && '--sample' || '' }} ${{ inputs.build_type && format('--build-type={0}', inputs.build_type) || '' }}

jobs:
  # Checks that this file is current, and gives the other jobs their matrices.
  plan:
    if: ${{ github.repository_owner == 'someone' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    outputs:
      images: ${{ steps.plan.outputs.images }}
      sdist: ${{ steps.plan.outputs.sdist }}
      build: ${{ steps.plan.outputs.build }}
      verify: ${{ steps.plan.outputs.verify }}
      build_linux_gpu: ${{ steps.plan.outputs.build_linux_gpu }}
      verify_linux_gpu: ${{ steps.plan.outputs.verify_linux_gpu }}
      manifest: ${{ steps.plan.outputs.manifest }}
      store: ${{ steps.plan.outputs.store }}
      lint: ${{ steps.plan.outputs.lint }}
      check_release: ${{ steps.plan.outputs.check_release }}
      check_nightly: ${{ steps.plan.outputs.check_nightly }}
      tags: ${{ steps.plan.outputs.tags }}
      release: ${{ steps.plan.outputs.release }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - run: nox -s ci -- --check
      - id: plan
        run: nox -s plan -- --affected

  # Builds and pushes a backend's image, unless the registry has it.
  images:
    name: images ${{ matrix.name }}
    needs: [plan]
    if: ${{ needs.plan.outputs.images }}
    strategy: {fail-fast: false, matrix: '${{ fromJSON(needs.plan.outputs.images) }}'}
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
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - run: sudo apt-get update && sudo apt-get install -y qemu-user-static
        if: ${{ matrix.emulate }}
      - run: nox -s images -- --push
        env:
          WHEELYARD_REGISTRY_USERNAME: ${{ secrets.WHEELYARD_REGISTRY_USERNAME }}
          WHEELYARD_REGISTRY_PASSWORD: ${{ secrets.WHEELYARD_REGISTRY_PASSWORD }}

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
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - run: nox -s sdist -- --check-later
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with: {name: 'wheelhouse-sdist-${{ github.run_attempt }}', path: wheelhouse/}

  # Builds and tests a backend's wheels, or a preset.
  build:
    name: build ${{ matrix.name }}
    needs: [plan, images, sdist]
    if: ${{ !cancelled() && !failure() && needs.plan.outputs.build }}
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
        if: ${{ github.ref_type != 'tag' && github.event_name != 'schedule' }}
        with:
          path: |-
            ${{ env.WHEELYARD_CACHE }}/ccache
            ${{ env.WHEELYARD_CACHE }}/zig
            ${{ env.WHEELYARD_CACHE }}/store/dependency-*
          key: wheelyard-tiny-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: wheelyard-tiny-${{ matrix.name }}-
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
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
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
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

  # Builds and tests a backend's wheels, or a preset. It is for the table linux_gpu, which has settings of its own.
  build_linux_gpu:
    name: build ${{ matrix.name }}
    needs: [plan, images, sdist]
    if: ${{ !cancelled() && !failure() && needs.plan.outputs.build_linux_gpu }}
    strategy: {fail-fast: false, matrix: '${{ fromJSON(needs.plan.outputs.build_linux_gpu) }}'}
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
        if: ${{ github.ref_type != 'tag' && github.event_name != 'schedule' }}
        with:
          path: |-
            ${{ env.WHEELYARD_CACHE }}/ccache
            ${{ env.WHEELYARD_CACHE }}/zig
            ${{ env.WHEELYARD_CACHE }}/store/dependency-*
          key: wheelyard-tiny-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: wheelyard-tiny-${{ matrix.name }}-
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-sdist-*, path: wheelhouse/incoming}
      - run: sudo apt-get update && sudo apt-get install -y qemu-user-static
        if: ${{ matrix.emulate }}
      - run: nox -s "$PREPARE"
        if: ${{ matrix.prepare }}
        env:
          A: ${{ '${{' }} x }} $(y)
          A_KEY: ${{ secrets.A_KEY }}
          WHEELYARD_REGISTRY_USERNAME: ${{ secrets.WHEELYARD_REGISTRY_USERNAME }}
          WHEELYARD_REGISTRY_PASSWORD: ${{ secrets.WHEELYARD_REGISTRY_PASSWORD }}
      - run: nox -s "$SESSION"
        env:
          A: ${{ '${{' }} x }} $(y)
          A_KEY: ${{ secrets.A_KEY }}
          WHEELYARD_REGISTRY_USERNAME: ${{ secrets.WHEELYARD_REGISTRY_USERNAME }}
          WHEELYARD_REGISTRY_PASSWORD: ${{ secrets.WHEELYARD_REGISTRY_PASSWORD }}
      - run: nox -s verify
        if: ${{ !cancelled() && matrix.tests }}
        env:
          A: ${{ '${{' }} x }} $(y)
          A_KEY: ${{ secrets.A_KEY }}
          WHEELYARD_REGISTRY_USERNAME: ${{ secrets.WHEELYARD_REGISTRY_USERNAME }}
          WHEELYARD_REGISTRY_PASSWORD: ${{ secrets.WHEELYARD_REGISTRY_PASSWORD }}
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

  # Tests the wheels of a backend that has a verify-runner. It is for the table linux_gpu, which has settings of its own.
  verify_linux_gpu:
    name: verify ${{ matrix.name }}
    needs: [plan, build_linux_gpu]
    if: ${{ !cancelled() && needs.plan.outputs.verify_linux_gpu }}
    strategy: {fail-fast: false, matrix: '${{ fromJSON(needs.plan.outputs.verify_linux_gpu) }}'}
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
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: 'wheelhouse-build-${{ matrix.name }}-*', path: wheelhouse/incoming}
      - run: nox -s verify
        env:
          A: ${{ '${{' }} x }} $(y)
          A_KEY: ${{ secrets.A_KEY }}
          WHEELYARD_REGISTRY_USERNAME: ${{ secrets.WHEELYARD_REGISTRY_USERNAME }}
          WHEELYARD_REGISTRY_PASSWORD: ${{ secrets.WHEELYARD_REGISTRY_PASSWORD }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with:
          name: wheelhouse-verify-${{ matrix.name }}-${{ github.run_attempt }}
          path: |-
            wheelhouse/records
            wheelhouse/logs

  # Describes the build.
  manifest:
    needs: [plan, images, sdist, build, verify, build_linux_gpu, verify_linux_gpu]
    if: ${{ !cancelled() && !failure() && needs.plan.outputs.manifest }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: nox -s manifest -- --affected --waive=windows.arm64
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with: {name: 'wheelhouse-manifest-${{ github.run_attempt }}', path: wheelhouse/manifest.yml}

  # Copies the build to the shared store.
  store:
    needs: [plan, manifest]
    if: ${{ !cancelled() && !failure() && needs.plan.outputs.store }}
    runs-on: [self-hosted, linux]
    timeout-minutes: 120
    container: {image: 'python:3.13', volumes: ['/mnt:/mnt']}
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - run: git config --global --add safe.directory '*'
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: nox -s store -- --affected --waive=windows.arm64
      - run: chown -R --reference="$RUNNER_TEMP" "$GITHUB_WORKSPACE" "$RUNNER_TEMP"
        if: ${{ always() }}
        continue-on-error: true

  # One of the project's own jobs.
  lint:
    needs: [plan]
    if: ${{ needs.plan.outputs.lint }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - name: Mine
        run: |-
          echo one
          echo two
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - run: nox -s lint

  # Merges the results and applies the gate. Make this the only required check.
  status:
    needs:
      - plan
      - images
      - sdist
      - build
      - verify
      - build_linux_gpu
      - verify_linux_gpu
      - manifest
      - store
      - lint
    if: ${{ always() && github.repository_owner == 'someone' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: nox -s status compare -- --affected --waive=windows.arm64 --repository=pypi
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
    if: ${{ !cancelled() && needs.status.result == 'success' && github.event_name == 'release' && needs.plan.outputs.release }}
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
      - run: python -P -m pip install --no-deps --no-build-isolation 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: nox --script-mode=none -s publish -- --repository=pypi --waive=windows.arm64 --yes --check-later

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
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: sudo apt-get update && sudo apt-get install -y qemu-user-static
        if: ${{ matrix.emulate }}
      - run: nox -s "$PREPARE"
        if: ${{ matrix.prepare }}
      - run: nox -s publish -- --repository=pypi --waive=windows.arm64 --check

  # Uploads the nightly. It installs by a lock, and builds and tests nothing.
  publish_nightly:
    needs: [plan, status]
    if: ${{ !cancelled() && needs.status.result == 'success' && github.event_name == 'schedule' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions: {contents: read, id-token: write}
    environment: testpypi
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -P -m pip install --require-hashes -r wheelyard.lock
      - run: python -P -m pip install --no-deps --no-build-isolation 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: nox --script-mode=none -s publish -- --repository=testpypi --waive=windows.arm64 --yes --check-later

  # Installs the nightly from the index and tests it, with no right to upload.
  check_nightly:
    name: check ${{ matrix.name }}
    needs: [plan, publish_nightly]
    if: ${{ !cancelled() && needs.publish_nightly.result == 'success' }}
    strategy: {fail-fast: false, matrix: '${{ fromJSON(needs.plan.outputs.check_nightly) }}'}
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
      - run: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: sudo apt-get update && sudo apt-get install -y qemu-user-static
        if: ${{ matrix.emulate }}
      - run: nox -s "$PREPARE"
        if: ${{ matrix.prepare }}
      - run: nox -s publish -- --repository=testpypi --waive=windows.arm64 --check

  # Attaches the release's files, checksums and symbols to its GitHub release.
  github_release:
    needs: [plan, publish_release]
    if: ${{ !cancelled() && needs.publish_release.result == 'success' && github.event_name == 'release' && needs.plan.outputs.release }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions: {contents: write}
    env: {WHEELYARD_CI_TAGS: '${{ needs.plan.outputs.tags }}'}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0, submodules: recursive}
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with: {python-version: '3.13'}
      - run: python -P -m pip install --require-hashes -r wheelyard.lock
      - run: python -P -m pip install --no-deps --no-build-isolation 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: wheelhouse-*, path: wheelhouse/incoming}
      - run: nox --script-mode=none -s github-release -- --waive=windows.arm64 --yes
        env: {GITHUB_TOKEN: '${{ github.token }}'}
