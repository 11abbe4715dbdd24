# Written by `nox -s ci` from [tool.wheelyard]. Change that, not this file.
parameters:
  - name: pool
    displayName: The agent pool for Linux builds
    type: string
    default: default
  - name: architecture
    type: string
    default: all
    values:
      - all
      - x86_64
      - aarch64
      - i686
      - armv7l
      - ppc64le
      - s390x
      - riscv64
      - universal2
  - name: buildType
    type: string
    default: default
    values:
      - default
      - Debug
      - Release
      - RelWithDebInfo
      - MinSizeRel
  - name: extraArguments
    displayName: More options for every session
    type: string
    default: ' '

jobs:
  - job: plan
    pool:
      vmImage: ubuntu-24.04
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s ci -- --check
        displayName: nox -s ci -- --check
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      - bash: nox -s plan
        name: plan
        displayName: nox -s plan
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: sdist
    dependsOn:
      - plan
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.sdist'], ''))
    pool:
      vmImage: ubuntu-24.04
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s sdist -- --check-later
        displayName: nox -s sdist -- --check-later
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-sdist-1-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: native_linux_x64_cpu_release
    dependsOn:
      - plan
      - sdist
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.native_linux_x64_cpu_release'], ''))
    pool:
      ${{ if eq(parameters.pool, 'default') }}:
        vmImage: ubuntu-24.04
      ${{ else }}:
        name: ${{ parameters.pool }}
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - task: Cache@2
        condition: not(startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
        inputs:
          key: wheelyard | native_linux_x64_cpu_release | "1" | "$(Build.SourceVersion)"
          restoreKeys: wheelyard | native_linux_x64_cpu_release
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - bash: mkdir -p "$FOLDER"
        displayName: Make the cache's folder
        env:
          FOLDER: $(Pipeline.Workspace)/wheelyard/ccache
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(Pipeline.Workspace)/incoming
      - bash: mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done
        displayName: Merge the wheelhouses
        env:
          FROM: $(Pipeline.Workspace)/incoming
          TO: example/wheelhouse
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s native -- --preset=linux_x64_cpu_release
        displayName: nox -s native -- --preset=linux_x64_cpu_release
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-native_linux_x64_cpu_release-1-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: linux_cpu
    dependsOn:
      - plan
      - sdist
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.linux_cpu'], ''))
    pool:
      ${{ if eq(parameters.pool, 'default') }}:
        vmImage: ubuntu-24.04
      ${{ else }}:
        name: ${{ parameters.pool }}
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - task: Cache@2
        condition: not(startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
        inputs:
          key: wheelyard | linux_cpu | "1" | "$(Build.SourceVersion)"
          restoreKeys: wheelyard | linux_cpu
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - bash: mkdir -p "$FOLDER"
        displayName: Make the cache's folder
        env:
          FOLDER: $(Pipeline.Workspace)/wheelyard/ccache
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(Pipeline.Workspace)/incoming
      - bash: mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done
        displayName: Merge the wheelhouses
        env:
          FROM: $(Pipeline.Workspace)/incoming
          TO: example/wheelhouse
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s wheels-linux -- --backend=linux.cpu
        displayName: nox -s wheels-linux -- --backend=linux.cpu
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      - bash: nox -s verify -- --backend=linux.cpu
        displayName: nox -s verify -- --backend=linux.cpu
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
        condition: succeededOrFailed()
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-linux_cpu-1-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: linux_arm64
    dependsOn:
      - plan
      - sdist
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.linux_arm64'], ''))
    pool:
      ${{ if eq(parameters.pool, 'default') }}:
        vmImage: ubuntu-24.04
      ${{ else }}:
        name: ${{ parameters.pool }}
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - task: Cache@2
        condition: not(startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
        inputs:
          key: wheelyard | linux_arm64 | "1" | "$(Build.SourceVersion)"
          restoreKeys: wheelyard | linux_arm64
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - bash: mkdir -p "$FOLDER"
        displayName: Make the cache's folder
        env:
          FOLDER: $(Pipeline.Workspace)/wheelyard/ccache
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(Pipeline.Workspace)/incoming
      - bash: mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done
        displayName: Merge the wheelhouses
        env:
          FROM: $(Pipeline.Workspace)/incoming
          TO: example/wheelhouse
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s wheels-linux -- --backend=linux.arm64
        displayName: nox -s wheels-linux -- --backend=linux.arm64
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      - bash: nox -s verify -- --backend=linux.arm64
        displayName: nox -s verify -- --backend=linux.arm64
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
        condition: succeededOrFailed()
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-linux_arm64-1-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: linux_cuda118
    dependsOn:
      - plan
      - sdist
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.linux_cuda118'], ''))
    pool:
      ${{ if eq(parameters.pool, 'default') }}:
        vmImage: ubuntu-24.04
      ${{ else }}:
        name: ${{ parameters.pool }}
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - task: Cache@2
        condition: not(startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
        inputs:
          key: wheelyard | linux_cuda118 | "1" | "$(Build.SourceVersion)"
          restoreKeys: wheelyard | linux_cuda118
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - bash: mkdir -p "$FOLDER"
        displayName: Make the cache's folder
        env:
          FOLDER: $(Pipeline.Workspace)/wheelyard/ccache
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(Pipeline.Workspace)/incoming
      - bash: mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done
        displayName: Merge the wheelhouses
        env:
          FROM: $(Pipeline.Workspace)/incoming
          TO: example/wheelhouse
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s wheels-linux -- --backend=linux.cuda118
        displayName: nox -s wheels-linux -- --backend=linux.cuda118
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      - bash: nox -s verify -- --backend=linux.cuda118
        displayName: nox -s verify -- --backend=linux.cuda118
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
        condition: succeededOrFailed()
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-linux_cuda118-1-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: linux_cuda118_trt86
    dependsOn:
      - plan
      - sdist
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.linux_cuda118_trt86'], ''))
    pool:
      ${{ if eq(parameters.pool, 'default') }}:
        vmImage: ubuntu-24.04
      ${{ else }}:
        name: ${{ parameters.pool }}
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - task: Cache@2
        condition: not(startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
        inputs:
          key: wheelyard | linux_cuda118_trt86 | "1" | "$(Build.SourceVersion)"
          restoreKeys: wheelyard | linux_cuda118_trt86
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - bash: mkdir -p "$FOLDER"
        displayName: Make the cache's folder
        env:
          FOLDER: $(Pipeline.Workspace)/wheelyard/ccache
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(Pipeline.Workspace)/incoming
      - bash: mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done
        displayName: Merge the wheelhouses
        env:
          FROM: $(Pipeline.Workspace)/incoming
          TO: example/wheelhouse
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s images -- --backend=linux.cuda118-trt86
        displayName: nox -s images -- --backend=linux.cuda118-trt86
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      - bash: nox -s wheels-linux -- --backend=linux.cuda118-trt86
        displayName: nox -s wheels-linux -- --backend=linux.cuda118-trt86
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      - bash: nox -s verify -- --backend=linux.cuda118-trt86
        displayName: nox -s verify -- --backend=linux.cuda118-trt86
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
        condition: succeededOrFailed()
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-linux_cuda118_trt86-1-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: macos_x86_64
    dependsOn:
      - plan
      - sdist
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.macos_x86_64'], ''))
    pool:
      vmImage: macOS-15
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - task: Cache@2
        condition: not(startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
        inputs:
          key: wheelyard | macos_x86_64 | "1" | "$(Build.SourceVersion)"
          restoreKeys: wheelyard | macos_x86_64
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - bash: mkdir -p "$FOLDER"
        displayName: Make the cache's folder
        env:
          FOLDER: $(Pipeline.Workspace)/wheelyard/ccache
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(Pipeline.Workspace)/incoming
      - bash: mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done
        displayName: Merge the wheelhouses
        env:
          FROM: $(Pipeline.Workspace)/incoming
          TO: example/wheelhouse
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s wheels-macos -- --backend=macos.x86_64
        displayName: nox -s wheels-macos -- --backend=macos.x86_64
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      - bash: nox -s verify -- --backend=macos.x86_64
        displayName: nox -s verify -- --backend=macos.x86_64
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
        condition: succeededOrFailed()
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-macos_x86_64-1-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: macos_universal2
    dependsOn:
      - plan
      - sdist
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.macos_universal2'], ''))
    pool:
      vmImage: macOS-15
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - task: Cache@2
        condition: not(startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
        inputs:
          key: wheelyard | macos_universal2 | "1" | "$(Build.SourceVersion)"
          restoreKeys: wheelyard | macos_universal2
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - bash: mkdir -p "$FOLDER"
        displayName: Make the cache's folder
        env:
          FOLDER: $(Pipeline.Workspace)/wheelyard/ccache
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(Pipeline.Workspace)/incoming
      - bash: mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done
        displayName: Merge the wheelhouses
        env:
          FROM: $(Pipeline.Workspace)/incoming
          TO: example/wheelhouse
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s wheels-macos -- --backend=macos.universal2
        displayName: nox -s wheels-macos -- --backend=macos.universal2
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      - bash: nox -s verify -- --backend=macos.universal2
        displayName: nox -s verify -- --backend=macos.universal2
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
        condition: succeededOrFailed()
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-macos_universal2-1-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: windows_x64
    dependsOn:
      - plan
      - sdist
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.windows_x64'], ''))
    pool:
      vmImage: windows-2025
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - task: Cache@2
        condition: not(startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
        inputs:
          key: wheelyard | windows_x64 | "1" | "$(Build.SourceVersion)"
          restoreKeys: wheelyard | windows_x64
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - bash: mkdir -p "$FOLDER"
        displayName: Make the cache's folder
        env:
          FOLDER: $(Pipeline.Workspace)/wheelyard/ccache
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(Pipeline.Workspace)/incoming
      - bash: mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done
        displayName: Merge the wheelhouses
        env:
          FROM: $(Pipeline.Workspace)/incoming
          TO: example/wheelhouse
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s wheels-windows -- --backend=windows.x64
        displayName: nox -s wheels-windows -- --backend=windows.x64
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      - bash: nox -s verify -- --backend=windows.x64
        displayName: nox -s verify -- --backend=windows.x64
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
        condition: succeededOrFailed()
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-windows_x64-1-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: windows_arm64
    dependsOn:
      - plan
      - sdist
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.windows_arm64'], ''))
    pool:
      vmImage: windows-2025
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - task: Cache@2
        condition: not(startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
        inputs:
          key: wheelyard | windows_arm64 | "1" | "$(Build.SourceVersion)"
          restoreKeys: wheelyard | windows_arm64
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - bash: mkdir -p "$FOLDER"
        displayName: Make the cache's folder
        env:
          FOLDER: $(Pipeline.Workspace)/wheelyard/ccache
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(Pipeline.Workspace)/incoming
      - bash: mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done
        displayName: Merge the wheelhouses
        env:
          FROM: $(Pipeline.Workspace)/incoming
          TO: example/wheelhouse
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s wheels-windows -- --backend=windows.arm64
        displayName: nox -s wheels-windows -- --backend=windows.arm64
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      - bash: nox -s verify -- --backend=windows.arm64
        displayName: nox -s verify -- --backend=windows.arm64
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
          WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
        condition: succeededOrFailed()
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-windows_arm64-1-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: tests_linux
    dependsOn:
      - plan
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.tests_linux'], ''))
    pool:
      vmImage: ubuntu-24.04
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s lint
        displayName: nox -s lint
        env:
          CI: ''
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      - bash: nox -s tests
        displayName: nox -s tests
        env:
          CI: ''
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: tests_macos
    dependsOn:
      - plan
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.tests_macos'], ''))
    pool:
      vmImage: macOS-15
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s tests -- tests/unit
        displayName: nox -s tests -- tests/unit
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: tests_windows
    dependsOn:
      - plan
    condition: and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.tests_windows'], ''))
    pool:
      vmImage: windows-2025
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s tests -- tests/unit
        displayName: nox -s tests -- tests/unit
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  - job: status
    dependsOn:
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
    condition: always()
    pool:
      vmImage: ubuntu-24.04
    timeoutInMinutes: '120'
    workspace:
      clean: all
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      results: $[ or(false, in(dependencies.plan.result, 'Failed', 'Canceled'), in(dependencies.sdist.result, 'Failed', 'Canceled'), in(dependencies.native_linux_x64_cpu_release.result, 'Failed', 'Canceled'), in(dependencies.linux_cpu.result, 'Failed', 'Canceled'), in(dependencies.linux_arm64.result, 'Failed', 'Canceled'), in(dependencies.linux_cuda118.result, 'Failed', 'Canceled'), in(dependencies.linux_cuda118_trt86.result, 'Failed', 'Canceled'), in(dependencies.macos_x86_64.result, 'Failed', 'Canceled'), in(dependencies.macos_universal2.result, 'Failed', 'Canceled'), in(dependencies.windows_x64.result, 'Failed', 'Canceled'), in(dependencies.windows_arm64.result, 'Failed', 'Canceled'), in(dependencies.tests_linux.result, 'Failed', 'Canceled'), in(dependencies.tests_macos.result, 'Failed', 'Canceled'), in(dependencies.tests_windows.result, 'Failed', 'Canceled')) ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs:
          versionSpec: '3.13'
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-*/**
          targetPath: $(Pipeline.Workspace)/incoming
      - bash: mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done
        displayName: Merge the wheelhouses
        env:
          FROM: $(Pipeline.Workspace)/incoming
          TO: example/wheelhouse
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s status -- --waive=linux.cuda118 --waive=linux.cuda118-trt86
        displayName: nox -s status -- --waive=linux.cuda118 --waive=linux.cuda118-trt86
        env:
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: |-
            report.html
            junit.xml
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: report-$(System.JobAttempt)
        condition: always()
      - bash: exit 1
        displayName: Fail if any job did
        condition: eq(variables.results, 'True')
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()
