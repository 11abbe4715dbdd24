format: 1
name: tiny
version: '1.0'
product_type: wheels
target_arch:
  - aarch64
  - x86_64
build_type: Release
build_event: commit
trigger: local
variables:
  CI_BUILD_NUMBER: 1.0.0-0-98d65ce7349
  CI_BUILD_DEV_TAG: dev20260305
source_identity: c111ca410d2c289c0f90c29410b20bf43c3dfda0d086e80281911ee6164b4ec8
repositories:
  - name: tiny
    url: ''
    branch: main
    revision: 98d65ce73492b0dabe686364badf936479e736d6
    commit_time: '2026-03-05T04:30:00+00:00'
passed: false
complete: true
waivers: []
artifacts:
  - name: tiny-1.0-cp312-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.whl
    sha256: 85700858ee807670f18a294057e162987d35185e51919e68f109c01c75ffdd5a
    size: 2940
    kind: wheel
    route: local
    toolchain:
      gcc: 14.3.0
      sysroot: '2.17'
      cmake: 4.5.1
      ninja: 1.13.2
      auditwheel: 6.8.2
      patchelf: 0.19.3.0
      packaging: '26.4'
      pathspec: 1.1.1
      scikit-build-core: 1.2.1
    native_dependencies:
      package:
        kind: nuget
        version: 1.0.0
        sha256: e88088dde94ec65737b44fb48db7914bd30ead9fa91550d86a0ac8f53484cd79
    for:
      - cp312-linux-cpu
      - cp313-linux-cpu
  - name: tiny-1.0-cp312-abi3-manylinux2014_aarch64.manylinux_2_17_aarch64.whl
    sha256: 891cedb2cf52c365c4463967f6808f9d9bfa0d5cd852d0152a0fe871e9f9645c
    size: 3132
    kind: wheel
    route: local
    toolchain:
      gcc: 14.3.0
      sysroot: '2.17'
      cmake: 4.5.1
      ninja: 1.13.2
      auditwheel: 6.8.2
      patchelf: 0.19.3.0
      packaging: '26.4'
      pathspec: 1.1.1
      scikit-build-core: 1.2.1
    native_dependencies:
      package:
        kind: nuget
        version: 1.0.0
        sha256: e88088dde94ec65737b44fb48db7914bd30ead9fa91550d86a0ac8f53484cd79
    for:
      - cp312-linux-arm64
  - name: tiny-1.0-cp312-abi3-macosx_10_15_x86_64.whl
    sha256: f5ca27e0b63192122749d03724291227a635c3b23e011e4faddba04795dc0d5a
    size: 2343
    kind: wheel
    route: local
    toolchain:
      ziglang: 0.17.1
      target: macosx_10_15_x86_64
      cmake: 4.5.1
      ninja: 1.13.2
      delocate: 0.13.0
      packaging: '26.4'
      pathspec: 1.1.1
      scikit-build-core: 1.2.1
    native_dependencies:
      package:
        kind: nuget
        version: 1.0.0
        sha256: e88088dde94ec65737b44fb48db7914bd30ead9fa91550d86a0ac8f53484cd79
    for:
      - cp312-macos-x86_64
  - name: native/tiny-release.tar.gz
    sha256: d1dc8e3f10cba7e297765b941c17dac897b881526d220d471ce5cdd5f1a27cff
    size: 554
    kind: native
    route: local
    toolchain:
      gcc: 14.3.0
      sysroot: '2.17'
      cmake: 4.5.1
      ninja: 1.13.2
      auditwheel: 6.8.2
      patchelf: 0.19.3.0
    native_dependencies:
      package:
        kind: nuget
        version: 1.0.0
        sha256: e88088dde94ec65737b44fb48db7914bd30ead9fa91550d86a0ac8f53484cd79
    for:
      - release
  - name: native/tiny-release-tests.tar.gz
    sha256: e440814f48a8564f346c33ab9afa4f7b49809523af10c099dfaa833f90d0f5b1
    size: 2414
    kind: native
    route: local
    toolchain:
      gcc: 14.3.0
      sysroot: '2.17'
      cmake: 4.5.1
      ninja: 1.13.2
      auditwheel: 6.8.2
      patchelf: 0.19.3.0
    native_dependencies:
      package:
        kind: nuget
        version: 1.0.0
        sha256: e88088dde94ec65737b44fb48db7914bd30ead9fa91550d86a0ac8f53484cd79
    for:
      - release
  - name: tiny-1.0.tar.gz
    sha256: 1858a9d40102aaa62adf599bdbebb252a6dbc317c95b28ca9455c4ac57999fb2
    size: 2268
    kind: sdist
    route: ''
    toolchain: {}
    native_dependencies: {}
    for:
      - source
