"""Every key of `[tool.wheelyard]`, as one dataclass for each table. `Config`, at the end, is the top table.

The reader (reader.py), the JSON Schema and the manual's page (reference.py) all follow from these classes.

To add a key:

1. Add a field to its table's class. This one would be `max-files` in `[tool.wheelyard.audit]`:

       max_files: int | None = key("The most files that a wheel may hold.", None)

   The reader checks the value against the annotation; reader.py has stricter kinds of string. A rule that
   spans several keys goes in the class's `__post_init__`. The text is shown alone, in the manual and in editors.
   Paths in the source take gitignore patterns (`source.matcher`), and other names take globs (`fnmatch`): say which.
2. Give it the default that keeps today's behaviour. Records hash only the settings that differ from their
   defaults (records/step_keys.py), so existing results stay current.
3. Read it where it is needed, as `project.config.audit.max_files`. A backend's keys are in `Backend.settings`,
   and an audit check has its table as `rules.settings`.
4. Run `scripts/nox -s generate`, which rewrites docs/configuration.md and docs/schema.json.

To add a table, write a class like the others, and add a field with `table=TheClass` to its parent.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

from wheelyard.base import secrets
from wheelyard.base.errors import ConfigError, require_known
from wheelyard.project.reader import (
    Cron,
    Defines,
    Distribution,
    DottedVersion,
    GpuArchitecture,
    Name,
    PlatformTag,
    PythonName,
    RelativePath,
    RequirementText,
    Route,
    Sha256,
    Size,
    Url,
    Variable,
    Variables,
    key,
)

# The keys of a dependency that only some kinds have a use for.
_KINDS_THAT_TAKE = {
    "subdirectory": ("source",),
    "defines": ("source",),
    "programs": ("source",),
    "version": ("source", "archive", "nuget"),
    "license": ("source", "archive", "nuget"),
    "feed": ("nuget",),
    "folders": ("archive", "conda", "nuget"),
    "sha256": ("source", "archive", "nuget"),
}
BUILT_IN_REPOSITORIES = ("pypi", "testpypi")
ChangeKind = Literal[
    "platform",
    "libc",
    "python",
    "system-floor",
    "python-floor",
    "sdist",
    "file",
    "stub",
    "program",
    "entry-point",
    "dependency",
    "library",
    "size",
]


@dataclass(frozen=True, kw_only=True)
class SharedSettings:
    """The keys that both the top level and a backend's table take."""

    pythons: tuple[PythonName, ...] = key(
        "The Pythons to build for: any `3.N`, `3.Nt`, `pypy3.N` or `graalpy3.N`. Default: whichever of 3.10 "
        "to 3.14 `requires-python` admits.",
        (),
    )
    defines: Defines = key(
        "CMake cache variables. Values may use `{project}`, `{python}`, `{core-build}`, `{core-install}` and "
        "`{dependency-NAME}`.",
        table=dict,
    )
    environment: Variables = key(
        "Build environment variables, literal except for the placeholders of `defines`.", table=dict
    )
    environment_pass: tuple[Variable, ...] = key("Variables passed from your environment to the build.", ())
    config_settings: dict[str, str | tuple[str, ...]] = key(
        "Settings for the PEP 517 build backend.", table=dict
    )
    build_requires: tuple[RequirementText, ...] = key("Requirements added to `build-system.requires`.", ())
    exclude_libraries: tuple[str, ...] = key(
        "Globs of shared libraries not to bundle, such as `libtbb.so.*`.", ()
    )
    strip: Literal["debug", "all", "separate", "none"] | None = key(
        "What to strip from the wheel's own and bundled binaries: debug information, or symbols too. `separate` "
        "strips both, and keeps them in `wheelhouse/symbols/`. Default: `debug`, but `none` for Debug and RelWithDebInfo builds.",
        None,
    )
    after_repair: str = key(
        "A command run on the host between repair and audit, to sign `{wheel}` in place.", ""
    )


@dataclass(frozen=True, kw_only=True)
class Dockerfile:
    """An image that `nox -s images` builds."""

    file: str = key("The Dockerfile's path.")
    context: str = key("The build context. Default: the Dockerfile's folder.", "")
    arguments: dict[Variable, str] = key(
        "Build arguments. `{pypa-image}` is cibuildwheel's pinned image for the platform.",
        table=dict,
    )
    repository: str = key("The image's name, without its tag. `--push` needs it to include a registry.", "")


@dataclass(frozen=True, kw_only=True)
class CMakeWheel:
    """Run CMake and a packing step, instead of a PEP 517 build. The steps are `target`, `command` and `component`, in
    that order.
    """

    target: str | tuple[str, ...] = key("A target to build, or a list to build in order. Default: `all`.", "")
    command: str = key(
        "A shell command that packs the wheel, run in the build tree. It may use the placeholders of `defines`.",
        "",
    )
    component: str = key("An install component that delivers the wheel.", "")
    path: RelativePath = key(
        "A glob for the wheel, in the build tree or, with `component`, the install prefix. Default: the one wheel "
        "that the steps make.",
        "",
    )
    core_preset: str = key("A preset built and installed once, for every Python's bindings.", "")

    @property
    def targets(self) -> list[str]:
        given = [self.target] if isinstance(self.target, str) else self.target
        return list(filter(None, given)) or ["all"]


@dataclass(frozen=True, kw_only=True)
class BackendSettings(SharedSettings):
    """A backend is one native configuration on one system, with a wheel for each Python."""

    platform: PlatformTag | None = key(
        "The wheel's manylinux, musllinux, macOS or Windows tag. Default: x86_64, or the architecture that "
        "the backend is named for, such as `arm64`; a name that suggests another target is refused. The "
        "default version is cibuildwheel's on Linux, and the project's `MACOSX_DEPLOYMENT_TARGET` or 10.15 on "
        "macOS.",
        None,
    )
    preset: str = key(
        "A CMake configure preset, whose variables, environment and toolchain the wheels use.", ""
    )
    distribution: Distribution | None = key("Another distribution name for this backend's wheels.", None)
    requires: tuple[RequirementText, ...] = key(
        "Run-time requirements that only this backend's wheels have.", ()
    )
    dependencies: tuple[Name, ...] | None = key(
        "The native dependencies that this backend uses. Default: all.", None
    )
    image: str = key("The container image for the cibuildwheel route.", "")
    dockerfile: Dockerfile | None = key("Build the image from a Dockerfile.", None)
    cmake_wheel: CMakeWheel | None = key("Run CMake and a packing step, instead of a PEP 517 build.", None)
    cuda: DottedVersion | None = key("The CUDA version, which makes this a GPU backend.", None)
    cuda_root: str = key("The CUDA toolkit's folder.", "")
    cuda_architectures: tuple[GpuArchitecture, ...] = key(
        "The `CMAKE_CUDA_ARCHITECTURES`, such as `80-real`. The audit requires each in the wheel.", ()
    )
    tensorrt: DottedVersion | None = key("The TensorRT version.", None)
    tensorrt_root: str = key("The TensorRT SDK's folder.", "")
    release_routes: tuple[Route, ...] = key(
        "The routes whose wheels `publish` takes. Default: both on Linux, `cibuildwheel` elsewhere.", ()
    )
    components: tuple[str, ...] = key(
        "With `--affected`, build only if one of these components is affected.", ()
    )

    def __post_init__(self) -> None:
        if self.image and self.dockerfile:
            raise ConfigError("it has both `image` and `dockerfile`", "Keep one.")
        if not self.cuda and (self.tensorrt or self.cuda_root or self.cuda_architectures):
            raise ConfigError("its GPU keys need `cuda`", 'Add the version, as in cuda = "11.8".')


@dataclass(frozen=True, kw_only=True)
class Dependency:
    """A native dependency has exactly one of `source`, `archive`, `conda` and `nuget`. Dependencies are prepared in
    order.
    """

    source: str = key("The URL or path of a CMake project's archive, to build static with PIC.", "")
    archive: str = key("The URL or path of a prebuilt archive.", "")
    conda: tuple[str, ...] = key("conda-forge packages, as match specs.", ())
    nuget: str = key("A NuGet package id.", "")
    sha256: Sha256 | None = key("The download's hash, required for `source` and `archive`.", None)
    subdirectory: RelativePath = key("`source`: the folder with `CMakeLists.txt`.", "")
    defines: Defines = key("`source`: CMake cache variables.", table=dict)
    programs: tuple[str, ...] = key(
        "`source`: programs that the build runs, such as `protoc`. A cross build gets the host's.", ()
    )
    folders: dict[RelativePath, RelativePath] = key(
        "`archive`, `conda` and `nuget`: where the download has `include`, `lib` and `bin`. Paths may use `{arch}`, "
        "and `{runtime}` for NuGet's runtime identifier.",
        table=dict,
    )
    version: str = key(
        "`nuget`: a version, or `nightly` for the newest, prereleases included. `source` and `archive`: the "
        "SBOM's version, if neither CMake's `project()` nor the file name has one.",
        "",
    )
    license: str = key("The SBOM's SPDX licence expression. conda and NuGet packages name their own.", "")
    feed: str = key("`nuget`: a v3 `index.json`, an Azure Artifacts feed, or a folder.", "")
    token_variable: Variable | None = key("The variable holding a token for the download's host.", None)

    @property
    def kind(self) -> Literal["source", "archive", "conda", "nuget"]:
        if self.source:
            return "source"
        if self.archive:
            return "archive"
        return "conda" if self.conda else "nuget"

    def __post_init__(self) -> None:
        if sum(map(bool, (self.source, self.archive, self.conda, self.nuget))) != 1:
            raise ConfigError(
                "it must be of exactly one kind", "Give one of `source`, `archive`, `conda` and `nuget`."
            )
        if (self.source or self.archive) and not self.sha256:
            raise ConfigError("`sha256` is missing", "Add the archive's hash, as `sha256sum` prints it.")
        if self.nuget and not (self.version and self.feed):
            raise ConfigError(
                "`nuget` needs `version` and `feed`", 'For the newest, say version = "nightly".'
            )
        for name, allowed in _KINDS_THAT_TAKE.items():
            if getattr(self, name) and self.kind not in allowed:
                raise ConfigError(f"`{name}` has no meaning beside `{self.kind}`", "Remove it.")


@dataclass(frozen=True, kw_only=True)
class NativeTest:
    """Tests in another language, run after the preset is installed: on the host if possible, or else in the image."""

    dotnet: str = key("A .NET test project, for `dotnet test`.", "")
    properties: dict[Variable, str] = key(
        "MSBuild properties, besides `NativeBuildDir` and `NativeInstallDir`. Values may use `{project}`, "
        "`{build}`, `{install}` and `{dependency-NAME}`.",
        table=dict,
    )
    command: str = key(
        "A test command, with the placeholders of `properties`, and `{junit}` for a JUnit XML report.", ""
    )
    passed_pattern: str = key(
        "A regular expression that captures the number of passed tests, if `command` writes no report.",
        "",
    )
    environment: Variables = key("Test environment variables.", table=dict)

    def __post_init__(self) -> None:
        if bool(self.dotnet) == bool(self.command):
            raise ConfigError("it needs either `dotnet` or `command`", "Give exactly one.")
        if self.command and "{junit}" not in self.command and "(" not in self.passed_pattern:
            raise ConfigError(
                "nothing tells how many tests `command` ran",
                "Have it write `{junit}`, or add a `passed-pattern` such as '(\\d+) passed'.",
            )


@dataclass(frozen=True, kw_only=True)
class NativeSettings:
    """The CMake preset `NAME` is part of the release, so `status` requires it."""

    backend: str = key(
        "The backend whose toolchain and dependencies to use. Default: the backend that names this preset, or "
        "else the first for its system and architecture.",
        "",
    )
    defines: Defines = key("More CMake cache variables.", table=dict)
    ctest: bool = key("Run CTest, and fail if it finds no test.", True)
    keep_tests: bool = key("Also pack CTest's programs and the build's shared libraries.", False)
    tests: dict[Name, NativeTest] = key("Tests in other languages.", table=dict)
    components: tuple[str, ...] = key(
        "With `--affected`, build only if one of these components is affected.", ()
    )


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    """The read-only checks on every wheel."""

    accept: tuple[str, ...] = key("Findings to accept: an id, or `id:glob` for some files only.", ())
    allow_libraries: tuple[str, ...] = key("Globs of libraries that users' systems are known to have.", ())
    max_size: Size = key("The largest wheel allowed.", "100 MB")
    max_unpacked_size: Size = key("A wheel that would unpack to more is refused unread.", "16 GB")


@dataclass(frozen=True, kw_only=True)
class ScenarioSettings:
    """A set of dependency versions to test with. The names `min`, `latest` and `latest-NAME` adjust built-in
    scenarios.
    """

    base: Literal["latest", "min"] | None = key(
        "The versions of unpinned dependencies. Default: `latest`.", None
    )
    requires: tuple[RequirementText, ...] = key(
        "More requirements, or pins for the wheel's dependencies.", ()
    )
    requirements_file: str = key("A file of more requirements. The path may use `{python}`.", "")
    without: tuple[Distribution, ...] = key("Declared dependencies to leave out, to test a substitute.", ())
    indexes: tuple[str, ...] = key("More package indexes. `$NAME` is read from the environment.", ())
    find_links: tuple[str, ...] = key("Folders or pages of wheels.", ())
    prereleases: bool = key("Admit pre-releases.", False)
    environment: Variables = key("Test environment variables.", table=dict)
    command: str = key("A replacement for `verify.command`.", "")
    pythons: tuple[PythonName, ...] = key("The Pythons to test. Default: all.", ())
    backends: tuple[str, ...] = key("The backends to test. Default: all.", ())
    advisory: bool = key("Report the scenario's result without blocking the release.", False)


@dataclass(frozen=True, kw_only=True)
class VerifySettings:
    """How installed wheels are tested. Unset keys come from cibuildwheel's test keys."""

    command: str = key(
        "The test command, which may use `{project}` and `{wheel}`. Default: pytest on `tests` or `test`.", ""
    )
    requires: tuple[RequirementText, ...] = key(
        "Test requirements, which never change a version under test.", ()
    )
    groups: tuple[str, ...] = key("Dependency groups that the tests need.", ())
    extras: tuple[str, ...] = key("The wheel's extras whose dependencies are tested too.", ())
    latest_each: tuple[Distribution, ...] = key("Dependencies that each get a `latest-NAME` scenario.", ())
    imports: tuple[str, ...] | None = key(
        "Modules to import before test requirements are installed. Default: every top-level package and "
        "native module.",
        None,
    )
    helpers: tuple[str, ...] = key(
        "Test-only files not named as such, as gitignore patterns. Tests may import them from the source, and in the "
        "wheel they may import test requirements.",
        (),
    )
    allow_sdists: bool | None = key(
        "Build a dependency from its sdist if it has no wheel, as often on 32-bit systems and PyPy.",
        None,
    )
    accept_gil: bool | None = key("Accept a free-threaded wheel that turns the GIL back on.", None)
    environment: Variables = key("Test environment variables.", table=dict)
    environment_pass: tuple[Variable, ...] = key(
        "Variables passed from your environment to the tests. Logs hide their values.", ()
    )
    find_links: tuple[str, ...] = key("Folders or pages of wheels, for every scenario.", ())
    timeout: int = key("The seconds allowed for one test command.", 1800)
    scenarios: dict[Name, ScenarioSettings] = key(
        "More sets of dependency versions to test with.", table=dict
    )


@dataclass(frozen=True, kw_only=True)
class Component:
    """A part of the repository that is built and tested when it changes."""

    paths: tuple[str, ...] = key("The component's files, as gitignore patterns relative to the project.", ())
    labels: tuple[str, ...] = key(
        "Pull-request labels that name the component, besides `category: NAME`.", ()
    )
    revalidate: tuple[str, ...] | Literal["all"] = key(
        "Components to build and test when this component changes.", ()
    )
    build: tuple[str, ...] | Literal["all"] = key(
        "Components to build, without testing, when this component changes.", ()
    )


@dataclass(frozen=True, kw_only=True)
class AffectedSettings:
    """The settings that decide which components a change affects, and when nothing need run."""

    by: Literal["paths", "labels"] = key("What identifies a pull request's changed components.", "paths")
    skip_paths: tuple[str, ...] = key(
        "Nothing runs if each changed file matches one of these gitignore patterns.", ()
    )
    skip_labels: tuple[str, ...] = key("Nothing runs if the pull request has only these labels.", ())


@dataclass(frozen=True, kw_only=True)
class CiStep:
    """A step of your own, run before a job's work."""

    name: str = key("The step's title.", "")
    run: str = key("A bash script.", "")
    uses: str = key("GitHub: an action, best pinned to a commit.", "")
    inputs: dict[str, str] = key("The action's inputs.", table=dict)

    def __post_init__(self) -> None:
        if bool(self.run) == bool(self.uses):
            raise ConfigError("a step needs either `run` or `uses`", "Give exactly one.")


@dataclass(frozen=True, kw_only=True)
class CiJobSettings:
    """`NAME` selects jobs, and the most specific wins: `default`, a system (`linux`), a backend (`"linux.cpu"`), or
    `plan`, `images`, `sdist`, `native`, `manifest`, `store`, `status`, `publish`, `github-release` or `docs`. Any other name, with
    `sessions`, is a custom job that `status` waits for.
    """

    runner: tuple[str, ...] = key("GitHub: the runner's labels.", ())
    pool: str = key("Azure: the agent pool.", "")
    verify_runner: tuple[str, ...] = key("GitHub: the runner that tests the wheels, perhaps with a GPU.", ())
    verify_pool: str = key("Azure: the agent pool that tests the wheels.", "")
    route: Route | None = key(
        "The route for the job's wheels and presets. Default: the project's, or else [one that fits](ci.md#routes).",
        None,
    )
    timeout: int = key("The time limit in minutes. Default: 120.", 0)
    shards: int = key("Split a backend's Pythons over this many jobs. Each compiles the core.", 0)
    container: str = key("An image that the whole job runs in.", "")
    mounts: tuple[str, ...] = key("Volumes for `container`, as `/host:/container`.", ())
    secrets: tuple[Variable, ...] = key("Secrets that the job's `nox` steps get as variables.", ())
    environment: Variables = key("Variables for the job's `nox` steps.", table=dict)
    steps: tuple[CiStep, ...] = key("Your own steps, run before the job's work.", ())
    sessions: tuple[str, ...] = key("A custom job's steps, each as arguments of `nox -s`.", ())
    system: Literal["linux", "macos", "windows"] | None = key("A custom job's system. Default: Linux.", None)


@dataclass(frozen=True, kw_only=True)
class CiSettings:
    """The workflows that `nox -s ci` writes, at paths relative to the repository's top."""

    services: tuple[Name, ...] = key("The CI services, such as `github` and `azure`.", ("github",))
    github_file: RelativePath = key("GitHub's workflow file.", ".github/workflows/wheelyard.yml")
    azure_file: RelativePath = key(
        "Azure's pipeline file. The template goes beside it.", "azure-pipelines.yml"
    )
    install: tuple[str, ...] = key(
        "pip's arguments for installing wheelyard. Default: the noxfile's requirement, or else where "
        "wheelyard was installed from. Installing by name needs your own `--index-url`.",
        (),
    )
    owner: Name | None = key("GitHub: run only in this owner's repository.", None)
    submodules: bool = key("Check out submodules.", True)
    branches: tuple[str, ...] = key("The branches whose pushes are built.", ("main", "master"))
    merge_queue: bool = key("GitHub: run in the merge queue.", True)
    manual: bool = key("GitHub: allow manual runs, with a build type.", True)
    cancel_superseded: bool = key("Cancel a pull request's run when a newer run starts.", True)
    pull_requests: Literal["all", "sample"] = key(
        "What a pull request builds: the whole matrix, or what `--sample` selects.", "all"
    )
    pull_request_label: str = key(
        "Build a pull request only if it has this label or targets one of `pull-request-branches`.", ""
    )
    pull_request_branches: tuple[str, ...] = key(
        "Globs of target branches that need no `pull-request-label`.", ()
    )
    tags: tuple[str, ...] = key("Patterns of release tags.", ("v*",))
    release_on: Literal["tag", "github-release"] = key(
        "GitHub: release when a release tag is pushed, or when its GitHub release is published.",
        "tag",
    )
    publish: Name | None = key("The repository for releases. If unset, nothing is uploaded.", None)
    github_release: bool = key(
        "GitHub: attach a release's files, checksums and symbols to its GitHub release.", False
    )
    publish_from: Name | None = key("The one service that uploads. Default: the first of `services`.", None)
    azure_upload_group: str = key("Azure: the variable group with the upload's credentials.", "")
    nightly: Cron | None = key('When to build a nightly, such as "0 0 * * 1" for Mondays.', None)
    nightly_publish: Name | None = key("The repository for nightlies.", None)
    waive: tuple[str, ...] = key("Backends that `status` and `publish` waive.", ())
    github_waive: tuple[str, ...] = key("Backends waived only on GitHub.", ())
    azure_waive: tuple[str, ...] = key("Backends waived only on Azure.", ())
    jobs: dict[str, CiJobSettings] = key("The runners, limits, secrets and steps of CI jobs.", table=dict)


@dataclass(frozen=True, kw_only=True)
class DocsProject:
    """One project's pages. `main` is the top of the site; `docs.subprojects.NAME` takes the same keys, and goes in
    the folder `NAME`.
    """

    title: str = key("The project's name in the table of contents.", "")
    folder: str = key("The project's folder; with `git`, within that repository.", ".")
    git: str = key("A repository to clone.", "")
    ref: str = key("The branch, tag or commit to clone. Default: the main branch.", "")
    link: Url | None = key("A site to link to, instead of building pages.", None)
    doc_builder: RelativePath = key("The folder of pages for Hugging Face's `doc-builder`.", "")
    library: str = key("The package whose API `doc-builder` documents.", "")
    command: str = key(
        "Any other builder's command. It may use `{output}`, `{version}` and `{language}`.", ""
    )
    output: RelativePath = key(
        "Where `command` leaves the pages, if not in `{output}`. It may use `{version}` and `{language}`.", ""
    )
    requires: tuple[RequirementText, ...] = key("The builder's requirements.", ())
    requirements_file: RelativePath = key("The builder's requirements file, within `folder`.", "")
    install: bool = key("Install `folder` as a package.", False)
    wheel: bool = key("Install this project's freshly built wheel.", False)
    inputs: tuple[str, ...] = key(
        "The files that the pages depend on, as gitignore patterns. Default: all.", ()
    )
    environment: Variables = key("Variables for the builder.", table=dict)
    secrets: tuple[Variable, ...] = key("Secret variables that only this project's builder sees.", ())
    optional: bool = key("If this project fails to build, omit it with a warning.", False)

    def __post_init__(self) -> None:
        if sum(map(bool, (self.link, self.doc_builder, self.command))) != 1:
            raise ConfigError(
                "it must have exactly one builder", "Give one of `doc-builder`, `command` and `link`."
            )
        if self.command and "{output}" not in self.command and not self.output:
            raise ConfigError(
                "nothing says where `command` leaves the pages", "Use `{output}` in it, or set `output`."
            )


@dataclass(frozen=True, kw_only=True)
class DocsSettings:
    """One documentation site from several projects."""

    main: DocsProject | None = key("The project whose pages are at the top of the site.", None)
    subprojects: dict[Name, DocsProject] = key("More projects, each in a folder of its name.", table=dict)
    language: Name = key("The site's language folder.", "en")
    paths: tuple[str, ...] = key("Build a preview only for changes to these paths. Default: any.", ())
    label: str = key("The label that lets a fork's pull request build a preview.", "build-docs")
    components: tuple[str, ...] = key(
        "With `--affected`, build only if one of these components is affected.", ()
    )

    @property
    def projects(self) -> list[DocsProject]:
        """The main project and the subprojects."""
        return [project for project in (self.main, *self.subprojects.values()) if project]

    def __post_init__(self) -> None:
        if (self.subprojects and not self.main) or (self.main and self.main.link):
            raise ConfigError("there is no main project", "Add [tool.wheelyard.docs.main] with a builder.")
        folded = [name.lower() for name in self.subprojects]
        for name in self.subprojects:
            if folded.count(name.lower()) > 1:
                raise ConfigError(f'the subproject "{name}" differs from another only in case', "Rename one.")


@dataclass(frozen=True, kw_only=True)
class NightlySettings:
    """What `--nightly` does to names and versions."""

    suffix: Name = key("The suffix of each distribution's nightly name, after a hyphen.", "nightly")
    names: dict[Distribution, Distribution] = key(
        "Nightly names that do not use `suffix`, by distribution.", table=dict
    )
    run_number: bool = key("Add the CI run's five-digit number after the date.", False)
    version_files: tuple[RelativePath, ...] = key("More files in which to replace the version.", ())


@dataclass(frozen=True, kw_only=True)
class ManifestSettings:
    """The build's description, and the `CI_BUILD_*` variables."""

    product_type: Name = key("The kind of product, which names its folder in the store.", "wheels")
    main_branches: tuple[str, ...] = key("Branches that are not named in build numbers.", ("main", "master"))
    release_branches: tuple[str, ...] = key(
        "Globs of branches that have no dev tag.", ("release/*", "releases/*")
    )
    rebuild_on_number: bool = key(
        "Rebuild wheels from another branch, since they embed `CI_BUILD_NUMBER`.", False
    )


@dataclass(frozen=True, kw_only=True)
class StoreSettings:
    """The shared folder that `store` copies builds to."""

    root: str = key("The store's folder. `--store DIR` and `WHEELYARD_STORE` override it.", "")


@dataclass(frozen=True, kw_only=True)
class CompareSettings:
    """What users may lose since the last release. [Compare with the last release](comparing.md) lists the kinds."""

    block: tuple[str, ...] = key("The kinds of loss that fail `compare` and stop `publish`, or `all`.", ())
    accept: tuple[str, ...] = key("Intended losses: a kind, or `kind:glob` for some only.", ())

    def __post_init__(self) -> None:
        kinds = get_args(ChangeKind)
        require_known(self.block, ("all", *kinds), "`block` has the unknown kind")
        require_known(
            (entry.partition(":")[0] for entry in self.accept), kinds, "`accept` has the unknown kind"
        )


@dataclass(frozen=True, kw_only=True)
class RepositorySettings:
    """A package index. `pypi` and `testpypi` are built in."""

    upload_url: Url | None = key("Where twine uploads. Default: the URL in `.pypirc` for this name.", None)
    index_url: Url | None = key("The simple index, for listing and installing its files.", None)
    index_username: str = key("A user name for reading the index.", "")
    index_password_variable: Variable | None = key(
        "The variable holding the password of `index-username`.", None
    )
    attestations: bool = key("Under trusted publishing, sign each file and upload its attestation.", True)
    delay: int = key("The seconds that an upload may take to appear in the index.", 600)


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """Which files are the source, and how they reach the build."""

    sdist: bool = key("Build wheels from the sdist. Turn this off if the project has none.", True)
    root: str = key("A parent folder holding all that the build reads, such as `..` in a monorepo.", ".")
    presets: str = key(
        "The folder with `CMakePresets.json`, which `cmake-wheel` configures. Default: the project's, or else the only such folder among "
        "scikit-build-core's `cmake.source-dir`, `root`, and the subfolders of the project and `root`.",
        "",
    )
    include: tuple[str, ...] = key("Files that git ignores and the build needs, as gitignore patterns.", ())
    exclude: tuple[str, ...] = key("Files to leave out of the source, as gitignore patterns.", ())


@dataclass(frozen=True, kw_only=True)
class NvidiaSettings:
    """Where `nox -s toolchains` gets CUDA 11.8 and TensorRT 8.6."""

    mirror: str = key(
        "A URL or folder that mirrors NVIDIA's files. `WHEELYARD_NVIDIA_MIRROR` overrides it.",
        "",
    )
    sha256: dict[str, Sha256] = key(
        "The hashes of files that the mirror has repacked, by file name.", table=dict
    )


@dataclass(frozen=True, kw_only=True)
class Config(SharedSettings):
    """The top table, where every key is optional. The keys down to `after-repair` apply to all backends."""

    route: Literal["auto", "cibuildwheel", "local"] = key(
        "The route to use when `--route` is not given.", "auto"
    )
    before_sdist: str = key(
        "A shell command that prepares a copy of the project for its sdist, as by generating files. It starts in "
        "`{project}`, with the build's requirements and pip.",
        "",
    )
    compiler_cache: Literal["ccache", "sccache", "none"] = key(
        "The compiler cache. `sccache` shares results through the storage that `SCCACHE_*` names.",
        "ccache",
    )
    cache_size: Size = key(
        "The limit for toolchains and tools, and again for each cache: ccache, sccache, FetchContent, uv and zig.",
        "15 GB",
    )
    conda_mirror: str = key("A conda-forge mirror's URL. `WHEELYARD_CONDA_MIRROR` overrides it.", "")
    pins: dict[Distribution, str] = key(
        "Other versions of wheelyard's tools, by PyPI name (`cmake`, `auditwheel`), or of `gcc`, `gfortran` or `rust`.",
        table=dict,
    )
    default_repository: Name | None = key(
        "The index for `publish` and `compare`. Default: `pypi`, but if `repositories` has your own index, "
        "`--repository` is required.",
        None,
    )
    source: SourceSettings = key("Which files are the source.", table=SourceSettings)
    nvidia: NvidiaSettings = key("Where NVIDIA's SDKs are downloaded from.", table=NvidiaSettings)
    linux: dict[Name, BackendSettings] = key("Linux backends.", table=dict)
    macos: dict[Name, BackendSettings] = key("macOS backends.", table=dict)
    windows: dict[Name, BackendSettings] = key("Windows backends.", table=dict)
    dependencies: dict[Name, Dependency] = key(
        "Native dependencies, prepared in the order written.", table=dict
    )
    native: dict[str, NativeSettings] = key("CMake presets that `status` requires.", table=dict)
    audit: AuditSettings = key("The read-only checks on every wheel.", table=AuditSettings)
    verify: VerifySettings = key("Tests of the installed wheel.", table=VerifySettings)
    compare: CompareSettings = key("The comparison with the last release.", table=CompareSettings)
    nightly: NightlySettings = key("Nightly builds.", table=NightlySettings)
    manifest: ManifestSettings = key(
        "The build's manifest and `CI_BUILD_*` variables.", table=ManifestSettings
    )
    store: StoreSettings = key("The shared folder that builds are copied to.", table=StoreSettings)
    repositories: dict[Name, RepositorySettings] = key("Package indexes.", table=dict)
    components: dict[str, Component] = key("The parts of the repository, for `--affected`.", table=dict)
    affected: AffectedSettings = key(
        "How `affected` finds the components that a change touches.", table=AffectedSettings
    )
    ci: CiSettings = key("The CI workflows.", table=CiSettings)
    docs: DocsSettings = key("The documentation site.", table=DocsSettings)

    def __post_init__(self) -> None:
        if self.before_sdist and not self.source.sdist:
            raise ConfigError("`before-sdist` would never run, since `source.sdist` is false", "Remove one.")

    @property
    def ci_secrets(self) -> frozenset[str]:
        """The variables that CI jobs get as secrets, for whatever use."""
        return frozenset(name for job in self.ci.jobs.values() for name in job.secrets)

    @property
    def logins(self) -> frozenset[str]:
        """The secret variables that each give access to one index, download or docs project."""
        sources = [*self.verify.find_links]
        for scenario in self.verify.scenarios.values():
            sources += [*scenario.indexes, *scenario.find_links]
        names = [
            *secrets.variables_in_logins(sources),
            *(name for project in self.docs.projects for name in project.secrets),
            *(dependency.token_variable for dependency in self.dependencies.values()),
            *(repository.index_password_variable for repository in self.repositories.values()),
        ]
        return frozenset(filter(None, names))

    @property
    def access_secrets(self) -> frozenset[str]:
        """The CI secrets and login variables. They may be new on every run, so they never make a result stale.

        The tests' own secrets are not among them, since those may be settings.
        """
        return self.ci_secrets | self.logins
