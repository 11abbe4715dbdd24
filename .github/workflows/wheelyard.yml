# Written by `nox -s ci` from [tool.wheelyard]. Change that, not this file.
name: wheelyard
'on':
  push:
    branches:
      - main
    tags:
      - v*
  pull_request:
    types:
      - opened
      - reopened
      - synchronize
  merge_group: {}
  workflow_dispatch:
    inputs:
      build_type:
        description: The CMake build type
        type: choice
        default: Release
        options:
          - Debug
          - Release
          - RelWithDebInfo
          - MinSizeRel
permissions: {}
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true
defaults:
  run:
    shell: bash
env:
  WHEELYARD_OPTIONS: ${{ inputs.build_type && format('--build-type={0}', inputs.build_type) || '' }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    outputs:
      sdist: ${{ steps.plan.outputs.sdist }}
      native_linux_x64_cpu_release: ${{ steps.plan.outputs.native_linux_x64_cpu_release }}
      linux_cpu: ${{ steps.plan.outputs.linux_cpu }}
      linux_arm64: ${{ steps.plan.outputs.linux_arm64 }}
      linux_cuda118: ${{ steps.plan.outputs.linux_cuda118 }}
      linux_cuda118_trt86: ${{ steps.plan.outputs.linux_cuda118_trt86 }}
      macos_x86_64: ${{ steps.plan.outputs.macos_x86_64 }}
      macos_universal2: ${{ steps.plan.outputs.macos_universal2 }}
      windows_x64: ${{ steps.plan.outputs.windows_x64 }}
      windows_arm64: ${{ steps.plan.outputs.windows_arm64 }}
      tests_linux: ${{ steps.plan.outputs.tests_linux }}
      tests_macos: ${{ steps.plan.outputs.tests_macos }}
      tests_windows: ${{ steps.plan.outputs.tests_windows }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s ci -- --check
      - id: plan
        run: nox -s plan

  sdist:
    needs:
      - plan
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.sdist != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s sdist -- --check-later
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse-sdist-1
          path: example/wheelhouse/
          overwrite: true
          if-no-files-found: ignore

  native_linux_x64_cpu_release:
    needs:
      - plan
      - sdist
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.native_linux_x64_cpu_release != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |-
            ${{ runner.temp }}/wheelyard/ccache
            ${{ runner.temp }}/wheelyard/zig
            ${{ runner.temp }}/wheelyard/store/dependency-*
          key: wheelyard-native_linux_x64_cpu_release-1-${{ github.sha }}
          restore-keys: wheelyard-native_linux_x64_cpu_release-
          lookup-only: ${{ startsWith(github.ref, 'refs/tags/') }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelhouse-sdist-*
          merge-multiple: true
          path: example/wheelhouse
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s native -- --preset=linux_x64_cpu_release
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse-native_linux_x64_cpu_release-1
          path: example/wheelhouse/
          overwrite: true
          if-no-files-found: ignore

  linux_cpu:
    needs:
      - plan
      - sdist
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.linux_cpu != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |-
            ${{ runner.temp }}/wheelyard/ccache
            ${{ runner.temp }}/wheelyard/zig
            ${{ runner.temp }}/wheelyard/store/dependency-*
          key: wheelyard-linux_cpu-1-${{ github.sha }}
          restore-keys: wheelyard-linux_cpu-
          lookup-only: ${{ startsWith(github.ref, 'refs/tags/') }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelhouse-sdist-*
          merge-multiple: true
          path: example/wheelhouse
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s wheels-linux -- --backend=linux.cpu
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: ${{ !cancelled() }}
        run: nox -s verify -- --backend=linux.cpu
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse-linux_cpu-1
          path: example/wheelhouse/
          overwrite: true
          if-no-files-found: ignore

  linux_arm64:
    needs:
      - plan
      - sdist
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.linux_arm64 != '' }}
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |-
            ${{ runner.temp }}/wheelyard/ccache
            ${{ runner.temp }}/wheelyard/zig
            ${{ runner.temp }}/wheelyard/store/dependency-*
          key: wheelyard-linux_arm64-1-${{ github.sha }}
          restore-keys: wheelyard-linux_arm64-
          lookup-only: ${{ startsWith(github.ref, 'refs/tags/') }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelhouse-sdist-*
          merge-multiple: true
          path: example/wheelhouse
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s wheels-linux -- --backend=linux.arm64
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: ${{ !cancelled() }}
        run: nox -s verify -- --backend=linux.arm64
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse-linux_arm64-1
          path: example/wheelhouse/
          overwrite: true
          if-no-files-found: ignore

  linux_cuda118:
    needs:
      - plan
      - sdist
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.linux_cuda118 != '' }}
    runs-on:
      - self-hosted
      - cuda118
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |-
            ${{ runner.temp }}/wheelyard/ccache
            ${{ runner.temp }}/wheelyard/zig
            ${{ runner.temp }}/wheelyard/store/dependency-*
          key: wheelyard-linux_cuda118-1-${{ github.sha }}
          restore-keys: wheelyard-linux_cuda118-
          lookup-only: ${{ startsWith(github.ref, 'refs/tags/') }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelhouse-sdist-*
          merge-multiple: true
          path: example/wheelhouse
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s wheels-linux -- --backend=linux.cuda118
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: ${{ !cancelled() }}
        run: nox -s verify -- --backend=linux.cuda118
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse-linux_cuda118-1
          path: example/wheelhouse/
          overwrite: true
          if-no-files-found: ignore

  linux_cuda118_trt86:
    needs:
      - plan
      - sdist
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.linux_cuda118_trt86 != '' }}
    runs-on:
      - self-hosted
      - cuda118-trt86
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |-
            ${{ runner.temp }}/wheelyard/ccache
            ${{ runner.temp }}/wheelyard/zig
            ${{ runner.temp }}/wheelyard/store/dependency-*
          key: wheelyard-linux_cuda118_trt86-1-${{ github.sha }}
          restore-keys: wheelyard-linux_cuda118_trt86-
          lookup-only: ${{ startsWith(github.ref, 'refs/tags/') }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelhouse-sdist-*
          merge-multiple: true
          path: example/wheelhouse
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s images -- --backend=linux.cuda118-trt86
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - run: nox -s wheels-linux -- --backend=linux.cuda118-trt86
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: ${{ !cancelled() }}
        run: nox -s verify -- --backend=linux.cuda118-trt86
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse-linux_cuda118_trt86-1
          path: example/wheelhouse/
          overwrite: true
          if-no-files-found: ignore

  macos_x86_64:
    needs:
      - plan
      - sdist
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.macos_x86_64 != '' }}
    runs-on: macos-15-intel
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |-
            ${{ runner.temp }}/wheelyard/ccache
            ${{ runner.temp }}/wheelyard/zig
            ${{ runner.temp }}/wheelyard/store/dependency-*
          key: wheelyard-macos_x86_64-1-${{ github.sha }}
          restore-keys: wheelyard-macos_x86_64-
          lookup-only: ${{ startsWith(github.ref, 'refs/tags/') }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelhouse-sdist-*
          merge-multiple: true
          path: example/wheelhouse
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s wheels-macos -- --backend=macos.x86_64
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: ${{ !cancelled() }}
        run: nox -s verify -- --backend=macos.x86_64
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse-macos_x86_64-1
          path: example/wheelhouse/
          overwrite: true
          if-no-files-found: ignore

  macos_universal2:
    needs:
      - plan
      - sdist
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.macos_universal2 != '' }}
    runs-on: macos-15
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |-
            ${{ runner.temp }}/wheelyard/ccache
            ${{ runner.temp }}/wheelyard/zig
            ${{ runner.temp }}/wheelyard/store/dependency-*
          key: wheelyard-macos_universal2-1-${{ github.sha }}
          restore-keys: wheelyard-macos_universal2-
          lookup-only: ${{ startsWith(github.ref, 'refs/tags/') }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelhouse-sdist-*
          merge-multiple: true
          path: example/wheelhouse
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s wheels-macos -- --backend=macos.universal2
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: ${{ !cancelled() }}
        run: nox -s verify -- --backend=macos.universal2
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse-macos_universal2-1
          path: example/wheelhouse/
          overwrite: true
          if-no-files-found: ignore

  windows_x64:
    needs:
      - plan
      - sdist
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.windows_x64 != '' }}
    runs-on: windows-2025
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |-
            ${{ runner.temp }}/wheelyard/ccache
            ${{ runner.temp }}/wheelyard/zig
            ${{ runner.temp }}/wheelyard/store/dependency-*
          key: wheelyard-windows_x64-1-${{ github.sha }}
          restore-keys: wheelyard-windows_x64-
          lookup-only: ${{ startsWith(github.ref, 'refs/tags/') }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelhouse-sdist-*
          merge-multiple: true
          path: example/wheelhouse
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s wheels-windows -- --backend=windows.x64
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: ${{ !cancelled() }}
        run: nox -s verify -- --backend=windows.x64
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse-windows_x64-1
          path: example/wheelhouse/
          overwrite: true
          if-no-files-found: ignore

  windows_arm64:
    needs:
      - plan
      - sdist
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.windows_arm64 != '' }}
    runs-on: windows-11-arm
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |-
            ${{ runner.temp }}/wheelyard/ccache
            ${{ runner.temp }}/wheelyard/zig
            ${{ runner.temp }}/wheelyard/store/dependency-*
          key: wheelyard-windows_arm64-1-${{ github.sha }}
          restore-keys: wheelyard-windows_arm64-
          lookup-only: ${{ startsWith(github.ref, 'refs/tags/') }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelhouse-sdist-*
          merge-multiple: true
          path: example/wheelhouse
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s wheels-windows -- --backend=windows.arm64
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: ${{ !cancelled() }}
        run: nox -s verify -- --backend=windows.arm64
        env:
          WHEELYARD_CACHE: ${{ runner.temp }}/wheelyard
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse-windows_arm64-1
          path: example/wheelhouse/
          overwrite: true
          if-no-files-found: ignore

  tests_linux:
    needs:
      - plan
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.tests_linux != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s lint
        env:
          CI: ''
      - run: nox -s tests
        env:
          CI: ''

  tests_macos:
    needs:
      - plan
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.tests_macos != '' }}
    runs-on: macos-15-intel
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s tests -- tests/unit

  tests_windows:
    needs:
      - plan
    if: ${{ !cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && needs.plan.outputs.tests_windows != '' }}
    runs-on: windows-2025
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s tests -- tests/unit

  status:
    needs:
      - plan
      - sdist
      - native_linux_x64_cpu_release
      - linux_cpu
      - linux_arm64
      - linux_cuda118
      - linux_cuda118_trt86
      - macos_x86_64
      - macos_universal2
      - windows_x64
      - windows_arm64
      - tests_linux
      - tests_macos
      - tests_windows
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: '3.13'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelhouse-*
          merge-multiple: true
          path: example/wheelhouse
      - name: Install wheelyard
        run: python -m pip install -r requirements-dev.txt -e .
      - run: nox -s status -- --waive=linux.cuda118 --waive=linux.cuda118-trt86
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: report
          path: |-
            example/wheelhouse/report.html
            example/wheelhouse/junit.xml
          overwrite: true
          if-no-files-found: ignore
      - name: Fail if any job did
        if: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') || needs.plan.result != 'success' }}
        run: exit 1
