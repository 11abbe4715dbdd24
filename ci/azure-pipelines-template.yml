# Written by `nox -s ci` from [tool.wheelyard]. Change that, not this file.
parameters:
  - name: pool
    displayName: The agent pool for Linux builds
    type: string
    default: default
  - name: architecture
    type: string
    default: all
    values: [all, x86_64, aarch64, i686, armv7l, ppc64le, s390x, riscv64, universal2]
  - name: buildType
    type: string
    default: default
    values: [default, Debug, Release, RelWithDebInfo, MinSizeRel]
  - name: extraArguments
    displayName: More options for every session
    type: string
    default: ' '

jobs:
  # Checks that this file is current, and gives the other jobs their matrices.
  - job: plan
    pool: {vmImage: ubuntu-24.04}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_POOL: ${{ parameters.pool }}
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s ci -- --check
        displayName: nox -s ci -- --check
      - bash: nox -s plan
        name: plan
        displayName: nox -s plan
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # Packs the sdist that the wheels are built from.
  - job: sdist
    dependsOn: [plan]
    condition: and(succeeded(), ne(dependencies.plan.outputs['plan.sdist'], ''))
    pool: {vmImage: ubuntu-24.04}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s sdist -- --check-later
        displayName: nox -s sdist -- --check-later
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-sdist-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # Builds and tests a backend's wheels, or a preset.
  - job: build
    dependsOn: [plan, sdist]
    condition: and(succeeded(), ne(dependencies.plan.outputs['plan.build'], ''))
    strategy:
      matrix: $[ dependencies.plan.outputs['plan.build'] ]
    ${{ if ne(parameters.pool, 'default') }}: {uses: {pools: ['${{ parameters.pool }}']}}
    pool: {name: $(matrix_pool), vmImage: $(matrix_image)}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      PREPARE: $(matrix_prepare)
      SESSION: $(matrix_session)
      WHEELYARD_CI_OPTIONS: $(matrix_options)
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
      WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - task: Cache@2
        condition: and(succeeded(), not(startsWith(variables['Build.SourceBranch'], 'refs/tags/')))
        inputs:
          key: wheelyard | "tinyinfer" | ccache | "$(matrix_name)" | "$(Build.BuildId)"
          restoreKeys: wheelyard | "tinyinfer" | ccache | "$(matrix_name)"
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - task: Cache@2
        condition: and(succeeded(), not(startsWith(variables['Build.SourceBranch'], 'refs/tags/')))
        inputs:
          key: wheelyard | "tinyinfer" | store | "$(matrix_name)" | "$(Build.BuildId)"
          restoreKeys: wheelyard | "tinyinfer" | store | "$(matrix_name)"
          path: $(Pipeline.Workspace)/wheelyard/store
      - bash: mkdir -p "$WHEELYARD_CACHE"/{ccache,store}
        displayName: Make the cache's folders
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(System.DefaultWorkingDirectory)/example/wheelhouse/incoming
      - bash: sudo apt-get update && sudo apt-get install -y qemu-user-static
        displayName: sudo apt-get update && sudo apt-get install -y qemu-user-static
        condition: and(succeeded(), ne(variables.matrix_emulate, ''))
      - bash: nox -s "$PREPARE"
        displayName: nox -s "$PREPARE"
        condition: and(succeeded(), ne(variables.matrix_prepare, ''))
      - bash: nox -s "$SESSION"
        displayName: nox -s "$SESSION"
      - bash: nox -s verify
        displayName: nox -s verify
        condition: and(succeededOrFailed(), ne(variables.matrix_tests, ''))
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: '**'
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-build-$(matrix_name)-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # Tests the wheels of a backend that has a verify-pool.
  - job: verify
    dependsOn: [plan, build]
    condition: and(not(canceled()), ne(dependencies.plan.outputs['plan.verify'], ''))
    strategy:
      matrix: $[ dependencies.plan.outputs['plan.verify'] ]
    pool: {name: $(matrix_pool), vmImage: $(matrix_image)}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_OPTIONS: $(matrix_options)
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-build-$(matrix_name)-*/**
          targetPath: $(System.DefaultWorkingDirectory)/example/wheelhouse/incoming
      - bash: nox -s verify
        displayName: nox -s verify
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: example/wheelhouse
          Contents: |-
            records/**
            logs/**
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-verify-$(matrix_name)-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # One of the project's own jobs.
  - job: tests_linux
    dependsOn: [plan]
    condition: and(succeeded(), ne(dependencies.plan.outputs['plan.tests_linux'], ''))
    pool: {vmImage: ubuntu-24.04}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s lint
        displayName: nox -s lint
      - bash: nox -s tests
        displayName: nox -s tests
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # One of the project's own jobs.
  - job: tests_macos
    dependsOn: [plan]
    condition: and(succeeded(), ne(dependencies.plan.outputs['plan.tests_macos'], ''))
    pool: {vmImage: macOS-15}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s tests -- tests/unit
        displayName: nox -s tests -- tests/unit
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # One of the project's own jobs.
  - job: tests_windows
    dependsOn: [plan]
    condition: and(succeeded(), ne(dependencies.plan.outputs['plan.tests_windows'], ''))
    pool: {vmImage: windows-2025}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - bash: nox -s tests -- tests/unit
        displayName: nox -s tests -- tests/unit
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # Merges the results and applies the gate. Make this the only required check.
  - job: status
    dependsOn: [plan, sdist, build, verify, tests_linux, tests_macos, tests_windows]
    condition: always()
    pool: {vmImage: ubuntu-24.04}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
      anyFailed: $[ or(in('Failed', dependencies.plan.result, dependencies.sdist.result, dependencies.build.result, dependencies.verify.result, dependencies.tests_linux.result, dependencies.tests_macos.result, dependencies.tests_windows.result), in('Canceled', dependencies.plan.result, dependencies.sdist.result, dependencies.build.result, dependencies.verify.result, dependencies.tests_linux.result, dependencies.tests_macos.result, dependencies.tests_windows.result)) ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install -r requirements-dev.txt -e .
        displayName: Install wheelyard
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-*/**
          targetPath: $(System.DefaultWorkingDirectory)/example/wheelhouse/incoming
      - bash: nox -s status -- --waive=linux.cuda118 --waive=linux.cuda118-trt86 --waive=macos.universal2 --waive=windows.arm64
        displayName: nox -s status -- --waive=linux.cuda118 --waive=linux.cuda118-trt86 --waive=macos.universal2 --waive=windows.arm64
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
        condition: eq(variables.anyFailed, 'True')
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()
