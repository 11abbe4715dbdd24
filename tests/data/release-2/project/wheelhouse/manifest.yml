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
  CI_BUILD_NUMBER: 1.0.0-0-664e78f32ce
  CI_BUILD_DEV_TAG: dev20260305
source_identity: d41d7b43dd670030da8e635eb1ae476023dd2f53b249d9ae38dad45dd4a49820
repositories:
  - name: tiny
    url: ''
    branch: main
    revision: 664e78f32ce5796fc085d923511af9c3c3144662
    commit_time: '2026-03-05T04:30:00+00:00'
passed: false
complete: true
waivers: []
artifacts:
  - name: tiny-1.0-cp312-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.whl
    sha256: 8ae6695c1cc5e3be06401453547384d63ac551376449f3d8e0dabd3083c15dbb
    size: 17790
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
        sha256: 0d8adc32c6b73885cc43f98562084780410ca5890d16df6b28be82b96e24c6a6
    for:
      - cp312-linux-cpu
      - cp313-linux-cpu
  - name: tiny-1.0-cp312-abi3-manylinux2014_aarch64.manylinux_2_17_aarch64.whl
    sha256: 33907229ea1f09385ff1b442fab6850b46dd4f4fadf806ed07baef80d040391f
    size: 17998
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
        sha256: 0d8adc32c6b73885cc43f98562084780410ca5890d16df6b28be82b96e24c6a6
    for:
      - cp312-linux-arm64
  - name: tiny-1.0-cp312-abi3-macosx_10_15_x86_64.whl
    sha256: f3f7a77604277716820cb28c0a743262e7223b344b322f2dc676a4edd25d3d25
    size: 3729
    kind: wheel
    route: local
    toolchain:
      ziglang: 0.17.1
      target: x86_64-macos.10.15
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
        sha256: 0d8adc32c6b73885cc43f98562084780410ca5890d16df6b28be82b96e24c6a6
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
        sha256: 0d8adc32c6b73885cc43f98562084780410ca5890d16df6b28be82b96e24c6a6
    for:
      - release
  - name: native/tiny-release-tests.tar.gz
    sha256: f448b8fa3899ab2fe3a4869d17a85bd48b9c2e6e1a12ac6eb1c342bf8b8cf9dc
    size: 2423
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
        sha256: 0d8adc32c6b73885cc43f98562084780410ca5890d16df6b28be82b96e24c6a6
    for:
      - release
  - name: tiny-1.0.tar.gz
    sha256: b20a440fe9a165f5ad272fc4084ea0c8536d84f256fb32078571e082717a4b79
    size: 2329
    kind: sdist
    route: ''
    toolchain: {}
    native_dependencies: {}
    for:
      - source
