format: 1
name: tiny
version: '1.0'
product_type: wheels
target_arch:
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
passed: true
complete: false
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
  - name: tiny-1.0.tar.gz
    sha256: 1858a9d40102aaa62adf599bdbebb252a6dbc317c95b28ca9455c4ac57999fb2
    size: 2268
    kind: sdist
    route: ''
    toolchain: {}
    native_dependencies: {}
    for:
      - source
