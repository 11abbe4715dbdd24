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
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_POOL: ${{ parameters.pool }}
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - bash: nox -s ci -- --check
        displayName: nox -s ci -- --check
      - bash: nox -s plan -- --affected
        name: plan
        displayName: nox -s plan -- --affected
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # Builds and pushes a backend's image, unless the registry has it.
  - job: images
    dependsOn: [plan]
    condition: and(succeeded(), ne(dependencies.plan.outputs['plan.images'], ''))
    strategy:
      matrix: $[ dependencies.plan.outputs['plan.images'] ]
    pool: {name: $(matrix_pool), vmImage: $(matrix_image)}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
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
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - bash: sudo apt-get update && sudo apt-get install -y qemu-user-static
        displayName: sudo apt-get update && sudo apt-get install -y qemu-user-static
        condition: and(succeeded(), ne(variables.matrix_emulate, ''))
      - bash: nox -s images -- --push
        displayName: nox -s images -- --push
        env:
          WHEELYARD_REGISTRY_USERNAME: $(WHEELYARD_REGISTRY_USERNAME)
          WHEELYARD_REGISTRY_PASSWORD: $(WHEELYARD_REGISTRY_PASSWORD)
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
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - bash: nox -s sdist -- --check-later
        displayName: nox -s sdist -- --check-later
      - task: CopyFiles@2
        condition: always()
        inputs: {SourceFolder: wheelhouse, Contents: '**', TargetFolder: $(Build.ArtifactStagingDirectory)}
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-sdist-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # Builds and tests a backend's wheels, or a preset.
  - job: build
    dependsOn: [plan, images, sdist]
    condition: and(not(canceled()), not(failed()), ne(dependencies.plan.outputs['plan.build'], ''))
    strategy:
      matrix: $[ dependencies.plan.outputs['plan.build'] ]
    ${{ if ne(parameters.pool, 'default') }}: {uses: {pools: ['${{ parameters.pool }}']}}
    pool: {name: $(matrix_pool), vmImage: $(matrix_image)}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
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
        condition: and(succeeded(), not(startsWith(variables['Build.SourceBranch'], 'refs/tags/')), not(eq(variables['Build.Reason'], 'Schedule')))
        inputs:
          key: wheelyard | "tiny" | ccache | "$(matrix_name)" | "$(Build.BuildId)"
          restoreKeys: wheelyard | "tiny" | ccache | "$(matrix_name)"
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - task: Cache@2
        condition: and(succeeded(), not(startsWith(variables['Build.SourceBranch'], 'refs/tags/')), not(eq(variables['Build.Reason'], 'Schedule')))
        inputs:
          key: wheelyard | "tiny" | store | "$(matrix_name)" | "$(Build.BuildId)"
          restoreKeys: wheelyard | "tiny" | store | "$(matrix_name)"
          path: $(Pipeline.Workspace)/wheelyard/store
      - bash: mkdir -p "$WHEELYARD_CACHE"/{ccache,store}
        displayName: Make the cache's folders
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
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
        inputs: {SourceFolder: wheelhouse, Contents: '**', TargetFolder: $(Build.ArtifactStagingDirectory)}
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
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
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
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-build-$(matrix_name)-*/**
          targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
      - bash: nox -s verify
        displayName: nox -s verify
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: wheelhouse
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

  # Builds and tests a backend's wheels, or a preset. It is for the table linux_gpu, which has settings of its own.
  - job: build_linux_gpu
    dependsOn: [plan, images, sdist]
    condition: and(not(canceled()), not(failed()), ne(dependencies.plan.outputs['plan.build_linux_gpu'], ''))
    strategy:
      matrix: $[ dependencies.plan.outputs['plan.build_linux_gpu'] ]
    ${{ if ne(parameters.pool, 'default') }}: {uses: {pools: ['${{ parameters.pool }}']}}
    pool: {name: $(matrix_pool), vmImage: $(matrix_image)}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
      PREPARE: $(matrix_prepare)
      SESSION: $(matrix_session)
      WHEELYARD_CI_OPTIONS: $(matrix_options)
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
      WHEELYARD_CACHE: $(Pipeline.Workspace)/wheelyard
      dollar: $
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - task: Cache@2
        condition: and(succeeded(), not(startsWith(variables['Build.SourceBranch'], 'refs/tags/')), not(eq(variables['Build.Reason'], 'Schedule')))
        inputs:
          key: wheelyard | "tiny" | ccache | "$(matrix_name)" | "$(Build.BuildId)"
          restoreKeys: wheelyard | "tiny" | ccache | "$(matrix_name)"
          path: $(Pipeline.Workspace)/wheelyard/ccache
      - task: Cache@2
        condition: and(succeeded(), not(startsWith(variables['Build.SourceBranch'], 'refs/tags/')), not(eq(variables['Build.Reason'], 'Schedule')))
        inputs:
          key: wheelyard | "tiny" | store | "$(matrix_name)" | "$(Build.BuildId)"
          restoreKeys: wheelyard | "tiny" | store | "$(matrix_name)"
          path: $(Pipeline.Workspace)/wheelyard/store
      - bash: mkdir -p "$WHEELYARD_CACHE"/{ccache,store}
        displayName: Make the cache's folders
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-sdist-*/**
          targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
      - bash: sudo apt-get update && sudo apt-get install -y qemu-user-static
        displayName: sudo apt-get update && sudo apt-get install -y qemu-user-static
        condition: and(succeeded(), ne(variables.matrix_emulate, ''))
      - bash: nox -s "$PREPARE"
        displayName: nox -s "$PREPARE"
        condition: and(succeeded(), ne(variables.matrix_prepare, ''))
        env:
          A: ${{ '$' }}{{ x }} $(dollar)(y)
          A_KEY: $(A_KEY)
          WHEELYARD_REGISTRY_USERNAME: $(WHEELYARD_REGISTRY_USERNAME)
          WHEELYARD_REGISTRY_PASSWORD: $(WHEELYARD_REGISTRY_PASSWORD)
      - bash: nox -s "$SESSION"
        displayName: nox -s "$SESSION"
        env:
          A: ${{ '$' }}{{ x }} $(dollar)(y)
          A_KEY: $(A_KEY)
          WHEELYARD_REGISTRY_USERNAME: $(WHEELYARD_REGISTRY_USERNAME)
          WHEELYARD_REGISTRY_PASSWORD: $(WHEELYARD_REGISTRY_PASSWORD)
      - bash: nox -s verify
        displayName: nox -s verify
        condition: and(succeededOrFailed(), ne(variables.matrix_tests, ''))
        env:
          A: ${{ '$' }}{{ x }} $(dollar)(y)
          A_KEY: $(A_KEY)
          WHEELYARD_REGISTRY_USERNAME: $(WHEELYARD_REGISTRY_USERNAME)
          WHEELYARD_REGISTRY_PASSWORD: $(WHEELYARD_REGISTRY_PASSWORD)
      - task: CopyFiles@2
        condition: always()
        inputs: {SourceFolder: wheelhouse, Contents: '**', TargetFolder: $(Build.ArtifactStagingDirectory)}
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-build-$(matrix_name)-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # Tests the wheels of a backend that has a verify-pool. It is for the table linux_gpu, which has settings of its own.
  - job: verify_linux_gpu
    dependsOn: [plan, build_linux_gpu]
    condition: and(not(canceled()), ne(dependencies.plan.outputs['plan.verify_linux_gpu'], ''))
    strategy:
      matrix: $[ dependencies.plan.outputs['plan.verify_linux_gpu'] ]
    uses: {pools: [GPUs]}
    pool: {name: $(matrix_pool), vmImage: $(matrix_image)}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_OPTIONS: $(matrix_options)
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
      dollar: $
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-build-$(matrix_name)-*/**
          targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
      - bash: nox -s verify
        displayName: nox -s verify
        env:
          A: ${{ '$' }}{{ x }} $(dollar)(y)
          A_KEY: $(A_KEY)
          WHEELYARD_REGISTRY_USERNAME: $(WHEELYARD_REGISTRY_USERNAME)
          WHEELYARD_REGISTRY_PASSWORD: $(WHEELYARD_REGISTRY_PASSWORD)
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: wheelhouse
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

  # Describes the build.
  - job: manifest
    dependsOn: [plan, images, sdist, build, verify, build_linux_gpu, verify_linux_gpu]
    condition: and(not(canceled()), not(failed()), ne(dependencies.plan.outputs['plan.manifest'], ''))
    pool: {vmImage: ubuntu-24.04}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-*/**
          targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
      - bash: nox -s manifest -- --affected --waive=windows.arm64 --waive=macos.universal2
        displayName: nox -s manifest -- --affected --waive=windows.arm64 --waive=macos.universal2
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: wheelhouse
          Contents: manifest.yml
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: wheelhouse-manifest-$(System.JobAttempt)
        condition: always()
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # Copies the build to the shared store.
  - job: store
    dependsOn: [plan, manifest]
    condition: and(not(canceled()), not(failed()), ne(dependencies.plan.outputs['plan.store'], ''))
    pool: {name: Stores}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    container: {image: 'python:3.13', volumes: ['/mnt:/mnt']}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - bash: echo "##vso[task.prependpath]$HOME/.local/bin"
        displayName: Put pip's programs on the PATH
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-*/**
          targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
      - bash: nox -s store -- --affected --waive=windows.arm64 --waive=macos.universal2
        displayName: nox -s store -- --affected --waive=windows.arm64 --waive=macos.universal2
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # One of the project's own jobs.
  - job: lint
    dependsOn: [plan]
    condition: and(succeeded(), ne(dependencies.plan.outputs['plan.lint'], ''))
    pool: {vmImage: ubuntu-24.04}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: |-
          set -eo pipefail
          echo one
          echo two
        displayName: Mine
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - bash: nox -s lint
        displayName: nox -s lint
      - bash: git clean -ffdx
        displayName: Clean the workspace
        condition: always()

  # Merges the results and applies the gate. Make this the only required check.
  - job: status
    dependsOn:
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
    condition: always()
    pool: {vmImage: ubuntu-24.04}
    timeoutInMinutes: '120'
    workspace: {clean: all}
    variables:
      buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
      architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
      nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
      sampleOption: $[ replace(replace(eq(variables['Build.Reason'], 'PullRequest'), 'True', '--sample'), 'False', '') ]
      WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) $(sampleOption) ${{ parameters.extraArguments }}
      WHEELYARD_CI_TAGS: $[ dependencies.plan.outputs['plan.tags'] ]
      anyFailed: $[ or(in('Failed', dependencies.plan.result, dependencies.images.result, dependencies.sdist.result, dependencies.build.result, dependencies.verify.result, dependencies.build_linux_gpu.result, dependencies.verify_linux_gpu.result, dependencies.manifest.result, dependencies.store.result, dependencies.lint.result), in('Canceled', dependencies.plan.result, dependencies.images.result, dependencies.sdist.result, dependencies.build.result, dependencies.verify.result, dependencies.build_linux_gpu.result, dependencies.verify_linux_gpu.result, dependencies.manifest.result, dependencies.store.result, dependencies.lint.result)) ]
    steps:
      - checkout: self
        clean: 'true'
        fetchDepth: '0'
        fetchTags: 'true'
        submodules: recursive
      - task: UsePythonVersion@0
        inputs: {versionSpec: '3.13'}
      - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0123456789012345678901234567890123456789'
        displayName: Install wheelyard
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: wheelhouse-*/**
          targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
      - bash: nox -s status compare -- --affected --waive=windows.arm64 --waive=macos.universal2 --repository=pypi
        displayName: nox -s status compare -- --affected --waive=windows.arm64 --waive=macos.universal2 --repository=pypi
      - task: CopyFiles@2
        condition: always()
        inputs:
          SourceFolder: wheelhouse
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
