# Written by `nox -s ci` from [tool.wheelyard]. Change that, not this file.
trigger: {branches: {include: [main, release/*], exclude: [release/old]}, tags: {include: [v*.*]}}
# Azure Repos ignores `pr`: add this pipeline to the branch's build validation policy.
pr: {autoCancel: 'true', branches: {include: ['*']}}
schedules:
  - cron: 0 0 * * 1
    displayName: Nightly
    branches: {include: [main]}
    always: 'true'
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

stages:
  - stage: build
    jobs:
      # Other pipelines can include this too.
      - template: azure-pipelines-template.yml
        parameters:
          pool: ${{ parameters.pool }}
          architecture: ${{ parameters.architecture }}
          buildType: ${{ parameters.buildType }}
          extraArguments: ${{ parameters.extraArguments }}

  - stage: release
    dependsOn: build
    condition: and(succeeded(), ne(dependencies.build.outputs['plan.plan.release'], ''))
    jobs:
      # Uploads the release. It installs by a lock, and builds and tests nothing.
      - job: publish_release
        pool: {vmImage: ubuntu-24.04}
        timeoutInMinutes: '120'
        workspace: {clean: all}
        variables:
          - group: pypi
          - name: buildTypeOption
            value: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
          - name: architectureOption
            value: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
          - name: nightlyOption
            value: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
          - name: WHEELYARD_OPTIONS
            value: $(buildTypeOption) $(architectureOption) $(nightlyOption) ${{ parameters.extraArguments }}
          - name: WHEELYARD_CI_TAGS
            value: $[ stageDependencies.build.plan.outputs['plan.tags'] ]
        steps:
          - checkout: self
            clean: 'true'
            fetchDepth: '0'
            fetchTags: 'true'
            submodules: recursive
          - task: UsePythonVersion@0
            inputs: {versionSpec: '3.13'}
          - bash: python -P -m pip install --require-hashes -r wheelyard.lock
            displayName: Install wheelyard
          - bash: python -P -m pip install --no-deps --no-build-isolation 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
            displayName: Install wheelyard
          - task: DownloadPipelineArtifact@2
            inputs:
              itemPattern: wheelhouse-*/**
              targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
          - bash: nox --script-mode=none -s publish -- --repository=pypi --yes --check-later
            displayName: nox --script-mode=none -s publish -- --repository=pypi --yes --check-later
            env: {TWINE_USERNAME: $(TWINE_USERNAME), TWINE_PASSWORD: $(TWINE_PASSWORD)}
          - bash: git clean -ffdx
            displayName: Clean the workspace
            condition: always()

      # Installs the release from the index and tests it, with no right to upload.
      - job: check_release
        dependsOn: [publish_release]
        strategy:
          matrix: $[ stageDependencies.build.plan.outputs['plan.check_release'] ]
        uses: {pools: [Builders]}
        pool: {name: $(matrix_pool), vmImage: $(matrix_image)}
        timeoutInMinutes: '120'
        workspace: {clean: all}
        variables:
          buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
          architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
          nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) ${{ parameters.extraArguments }}
          PREPARE: $(matrix_prepare)
          WHEELYARD_CI_OPTIONS: $(matrix_options)
          WHEELYARD_CI_TAGS: $[ stageDependencies.build.plan.outputs['plan.tags'] ]
        steps:
          - checkout: self
            clean: 'true'
            fetchDepth: '0'
            fetchTags: 'true'
            submodules: recursive
          - task: UsePythonVersion@0
            inputs: {versionSpec: '3.13'}
          - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
            displayName: Install wheelyard
          - task: DownloadPipelineArtifact@2
            inputs:
              itemPattern: wheelhouse-*/**
              targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
          - bash: sudo apt-get update && sudo apt-get install -y qemu-user-static
            displayName: sudo apt-get update && sudo apt-get install -y qemu-user-static
            condition: and(succeeded(), ne(variables.matrix_emulate, ''))
          - bash: nox -s "$PREPARE"
            displayName: nox -s "$PREPARE"
            condition: and(succeeded(), ne(variables.matrix_prepare, ''))
          - bash: nox -s publish -- --repository=pypi --check
            displayName: nox -s publish -- --repository=pypi --check
          - bash: git clean -ffdx
            displayName: Clean the workspace
            condition: always()

  - stage: nightly
    dependsOn: build
    condition: and(succeeded(), eq(variables['Build.Reason'], 'Schedule'))
    jobs:
      # Uploads the nightly. It installs by a lock, and builds and tests nothing.
      - job: publish_nightly
        pool: {vmImage: ubuntu-24.04}
        timeoutInMinutes: '120'
        workspace: {clean: all}
        variables:
          - group: pypi
          - name: buildTypeOption
            value: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
          - name: architectureOption
            value: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
          - name: nightlyOption
            value: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
          - name: WHEELYARD_OPTIONS
            value: $(buildTypeOption) $(architectureOption) $(nightlyOption) ${{ parameters.extraArguments }}
          - name: WHEELYARD_CI_TAGS
            value: $[ stageDependencies.build.plan.outputs['plan.tags'] ]
        steps:
          - checkout: self
            clean: 'true'
            fetchDepth: '0'
            fetchTags: 'true'
            submodules: recursive
          - task: UsePythonVersion@0
            inputs: {versionSpec: '3.13'}
          - bash: python -P -m pip install --require-hashes -r wheelyard.lock
            displayName: Install wheelyard
          - bash: python -P -m pip install --no-deps --no-build-isolation 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
            displayName: Install wheelyard
          - task: DownloadPipelineArtifact@2
            inputs:
              itemPattern: wheelhouse-*/**
              targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
          - bash: nox --script-mode=none -s publish -- --repository=testpypi --yes --check-later
            displayName: nox --script-mode=none -s publish -- --repository=testpypi --yes --check-later
            env: {TWINE_USERNAME: $(TWINE_USERNAME), TWINE_PASSWORD: $(TWINE_PASSWORD)}
          - bash: git clean -ffdx
            displayName: Clean the workspace
            condition: always()

      # Installs the nightly from the index and tests it, with no right to upload.
      - job: check_nightly
        dependsOn: [publish_nightly]
        strategy:
          matrix: $[ stageDependencies.build.plan.outputs['plan.check_nightly'] ]
        uses: {pools: [Builders]}
        pool: {name: $(matrix_pool), vmImage: $(matrix_image)}
        timeoutInMinutes: '120'
        workspace: {clean: all}
        variables:
          buildTypeOption: ${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}
          architectureOption: ${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}
          nightlyOption: $[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]
          WHEELYARD_OPTIONS: $(buildTypeOption) $(architectureOption) $(nightlyOption) ${{ parameters.extraArguments }}
          PREPARE: $(matrix_prepare)
          WHEELYARD_CI_OPTIONS: $(matrix_options)
          WHEELYARD_CI_TAGS: $[ stageDependencies.build.plan.outputs['plan.tags'] ]
        steps:
          - checkout: self
            clean: 'true'
            fetchDepth: '0'
            fetchTags: 'true'
            submodules: recursive
          - task: UsePythonVersion@0
            inputs: {versionSpec: '3.13'}
          - bash: python -m pip install 'wheelyard @ git+https://example.invalid/w@0000000000000000000000000000000000000000'
            displayName: Install wheelyard
          - task: DownloadPipelineArtifact@2
            inputs:
              itemPattern: wheelhouse-*/**
              targetPath: $(System.DefaultWorkingDirectory)/wheelhouse/incoming
          - bash: sudo apt-get update && sudo apt-get install -y qemu-user-static
            displayName: sudo apt-get update && sudo apt-get install -y qemu-user-static
            condition: and(succeeded(), ne(variables.matrix_emulate, ''))
          - bash: nox -s "$PREPARE"
            displayName: nox -s "$PREPARE"
            condition: and(succeeded(), ne(variables.matrix_prepare, ''))
          - bash: nox -s publish -- --repository=testpypi --check
            displayName: nox -s publish -- --repository=testpypi --check
          - bash: git clean -ffdx
            displayName: Clean the workspace
            condition: always()
