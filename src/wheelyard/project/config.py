"""TODO."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

from wheelyard.base import secrets
from wheelyard.base.errors import ConfigError, require_known
from wheelyard.project.values import (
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

# WAS The tables that say what to build.


_PLACEHOLDERS = (
    "Values may use `{project}`, `{python}`, `{core-build}`, `{core-install}` and `{dependency-NAME}`."
)
# The keys of a dependency that only some kinds have a use for.
_KINDS_THAT_TAKE = {
    "subdirectory": ("source",),
    "defines": ("source",),
    "programs": ("source",),
    "version": ("source", "archive", "nuget"),
    "license": ("source", "archive", "nuget"),
    "feed": ("nuget",),
    "folders": ("archive", "nuget"),
    "sha256": ("source", "archive", "nuget"),
}


@dataclass(frozen=True, kw_only=True)
class SharedSettings:
    """Keys that a backend adds to, or replaces, from the top level."""

    pythons: tuple[PythonName, ...] = key(
        "The Pythons to build for: any `3.N`, `3.Nt`, `pypy3.N` or `graalpy3.N`. By default, those of 3.10 to 3.14 "
        "that `requires-python` admits.",
        (),
    )
    defines: Defines = key(f"CMake cache variables. {_PLACEHOLDERS}", table=dict)
    environment: Variables = key(
        "Variables for the build, taken literally but for those placeholders.", table=dict
    )
    environment_pass: tuple[Variable, ...] = key("Variables that the build takes from the caller.", ())
    config_settings: dict[str, str | tuple[str, ...]] = key(
        "Settings for the PEP 517 build backend.", table=dict
    )
    build_requires: tuple[RequirementText, ...] = key("Requirements added to `build-system.requires`.", ())
    exclude_libraries: tuple[str, ...] = key(
        "Patterns of shared libraries that are left out of the wheel on purpose, such as `libtbb.so.*`.", ()
    )
    strip: Literal["debug", "all", "none"] | None = key(
        "What is stripped from the wheel's binaries, bundled ones too: debug information, or symbols as well. By "
        "default `debug`, but `none` for a Debug or RelWithDebInfo build.",
        None,
    )
    after_repair: str = key(
        "A command run on the host between repair and audit, to sign `{wheel}` in place.", ""
    )


@dataclass(frozen=True, kw_only=True)
class Dockerfile:
    """An image that `nox -s images` builds."""

    file: str = key("The Dockerfile.")
    context: str = key("The build context. By default, the Dockerfile's folder.", "")
    arguments: dict[Variable, str] = key(
        "Build arguments. `{pypa-image}` is the image that cibuildwheel pins for the backend's platform.",
        table=dict,
    )
    repository: str = key("The image's name, less its tag. `--push` needs a registry in it.", "")


@dataclass(frozen=True, kw_only=True)
class CMakeWheel:
    """A wheel that a CMake target of the backend's `preset` makes, in place of a PEP 517 build."""

    path: RelativePath = key(
        "A glob for the wheel: in the build tree or, with `component`, in the install prefix."
    )
    target: str = key("The target to build. By default, all.", "")
    component: str = key("An install component that delivers the wheel.", "")
    core_preset: str = key("A preset that is built and installed once, for every Python's bindings.", "")


@dataclass(frozen=True, kw_only=True)
class BackendSettings(SharedSettings):
    """One native configuration on one system. It gives one wheel for each Python."""

    platform: PlatformTag | None = key(
        "The wheel's platform tag: manylinux, musllinux, macOS or Windows. By default it is for x86_64, unless the "
        "backend is named for an architecture, such as `arm64`; a name that suggests another target is refused. "
        "The default version is cibuildwheel's on Linux, and the project's `MACOSX_DEPLOYMENT_TARGET` or 10.15 on macOS.",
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
        "The native dependencies that it uses. By default, all.", None
    )
    image: str = key("The container image for the cibuildwheel route.", "")
    dockerfile: Dockerfile | None = key("Build the image from a Dockerfile.", None)
    cmake_wheel: CMakeWheel | None = key("Take the wheel from a CMake target.", None)
    cuda: DottedVersion | None = key("The CUDA version. It makes this a GPU backend.", None)
    cuda_root: str = key("The CUDA toolkit's folder.", "")
    cuda_architectures: tuple[GpuArchitecture, ...] = key(
        "As `CMAKE_CUDA_ARCHITECTURES`. The audit checks that the wheel holds each.", ()
    )
    tensorrt: DottedVersion | None = key("The TensorRT version.", None)
    tensorrt_root: str = key("The TensorRT SDK's folder.", "")
    release_routes: tuple[Route, ...] = key(
        "The routes whose wheels `publish` takes. By default both on Linux, and `cibuildwheel` elsewhere.", ()
    )
    components: tuple[str, ...] = key("With `--affected`, it runs only if one of these is affected.", ())

    def __post_init__(self) -> None:
        if self.image and self.dockerfile:
            raise ConfigError("it has both `image` and `dockerfile`", "Keep one.")
        if self.cmake_wheel and not self.preset:
            raise ConfigError("`cmake-wheel` needs `preset`", "Name the preset whose target makes the wheel.")
        if not self.cuda and (self.tensorrt or self.cuda_root or self.cuda_architectures):
            raise ConfigError("its GPU keys need `cuda`", 'Add the version, as in cuda = "11.8".')


@dataclass(frozen=True, kw_only=True)
class Dependency:
    """A native dependency. One of `source`, `archive`, `conda` and `nuget` says what kind it is."""

    source: str = key("The address or path of a CMake project's archive, to build static and with PIC.", "")
    archive: str = key("The address or path of a prebuilt archive.", "")
    conda: tuple[str, ...] = key("conda-forge packages, as match specs.", ())
    nuget: str = key("A NuGet package id.", "")
    sha256: Sha256 | None = key("The file's hash. `source` and `archive` require it.", None)
    subdirectory: RelativePath = key("`source`: the folder with `CMakeLists.txt`.", "")
    defines: Defines = key("`source`: CMake cache variables.", table=dict)
    programs: tuple[str, ...] = key(
        "`source`: programs that the build runs, such as `protoc`. A cross build gets the host's.", ()
    )
    folders: dict[RelativePath, RelativePath] = key(
        "`archive` and `nuget`: each folder of the prefix (`include`, `lib`, `bin`), and where the archive has "
        "it. Paths may use `{arch}` and, for NuGet's runtime identifier, `{runtime}`.",
        table=dict,
    )
    version: str = key(
        "`nuget`: a version, or `nightly` for the newest, prereleases included. `source` and `archive`: the version "
        "for the SBOM, if neither CMake's `project()` nor the file's name gives it.",
        "",
    )
    license: str = key(
        "Its licence for the SBOM, as an SPDX expression. conda and NuGet packages name their own.", ""
    )
    feed: str = key("`nuget`: a v3 `index.json`, an Azure Artifacts feed, or a folder.", "")
    token_variable: Variable | None = key("The variable with a token for the download's host.", None)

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
    """Tests in another language, run after the preset is installed: on the host if it can, and else in the image."""

    dotnet: str = key("A .NET test project, for `dotnet test`.", "")
    properties: dict[Variable, str] = key(
        "MSBuild properties, beside `NativeBuildDir` and `NativeInstallDir`. Values may use `{project}`, "
        "`{build}`, `{install}` and `{dependency-NAME}`.",
        table=dict,
    )
    command: str = key("Any command, with the same placeholders, and `{junit}` for a JUnit XML report.", "")
    passed_pattern: str = key(
        "A regular expression whose group is the number of tests that passed, if `command` writes no report.",
        "",
    )
    environment: Variables = key("Variables for the tests.", table=dict)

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
    """A CMake preset that is part of the release. The table's name is the preset's."""

    backend: str = key(
        "Whose toolchain and dependencies to use. By default the backend that names this preset, or else the "
        "first for the preset's system and architecture.",
        "",
    )
    defines: Defines = key("More CMake cache variables.", table=dict)
    ctest: bool = key("Run CTest, and fail if it finds no test.", True)
    keep_tests: bool = key("Also pack the programs that CTest runs, and the build's shared libraries.", False)
    tests: dict[Name, NativeTest] = key("Tests in other languages.", table=dict)
    components: tuple[str, ...] = key("With `--affected`, it runs only if one of these is affected.", ())


# WAS The tables that say what a wheel must pass.


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    """The read-only checks on every wheel."""

    accept: tuple[str, ...] = key("Findings to accept: an id, or `id:pattern` for some files only.", ())
    allow_libraries: tuple[str, ...] = key("Patterns of libraries that users' systems are known to have.", ())
    max_size: Size = key("The largest wheel.", "100 MB")
    max_unpacked_size: Size = key("The most that a wheel may unpack to before it is refused unread.", "16 GB")


@dataclass(frozen=True, kw_only=True)
class ScenarioSettings:
    """One set of dependencies. A table named `min`, `latest` or `latest-NAME` adjusts that scenario."""

    base: Literal["latest", "min"] | None = key(
        "The versions of the dependencies that it does not pin. By default, `latest`.", None
    )
    requires: tuple[RequirementText, ...] = key("More requirements, or pins for the wheel's own.", ())
    requirements_file: str = key("A requirements file with more of those. The path may use `{python}`.", "")
    without: tuple[Distribution, ...] = key("Declared dependencies to leave out, for a substitute.", ())
    indexes: tuple[str, ...] = key("More package indexes. `$NAME` is read from the environment.", ())
    find_links: tuple[str, ...] = key("Folders or pages of wheels.", ())
    prereleases: bool = key("Admit pre-releases.", False)
    environment: Variables = key("Variables for the tests.", table=dict)
    command: str = key("The test command, in place of `verify.command`.", "")
    pythons: tuple[PythonName, ...] = key("The Pythons that it applies to. By default, all.", ())
    backends: tuple[str, ...] = key("The backends that it applies to. By default, all.", ())
    advisory: bool = key("Report its result, but do not block the release on it.", False)


@dataclass(frozen=True, kw_only=True)
class VerifySettings:
    """How installed wheels are tested. What is not given here comes from cibuildwheel's test keys."""

    command: str = key(
        "The test command, with `{project}` and `{wheel}`. By default, pytest on `tests` or `test`.", ""
    )
    requires: tuple[RequirementText, ...] = key(
        "What the tests need. It never moves a version under test.", ()
    )
    groups: tuple[str, ...] = key("Dependency groups that the tests need.", ())
    extras: tuple[str, ...] = key("Extras of the wheel whose dependencies are under test too.", ())
    latest_each: tuple[Distribution, ...] = key("Dependencies that each get a `latest-NAME` scenario.", ())
    imports: tuple[str, ...] | None = key(
        "Modules to import before test requirements are installed. By default, every top-level package and "
        "native module.",
        None,
    )
    helpers: tuple[str, ...] = key(
        "Patterns of more files that are only for the tests, beside those whose names say so. The tests may import "
        "them from the source, and in the wheel they may import test requirements.",
        (),
    )
    allow_sdists: bool | None = key(
        "Where a dependency has no wheel for a cell, as often on 32-bit systems and PyPy, build it from its sdist.",
        None,
    )
    accept_gil: bool | None = key("Accept a free-threaded wheel that turns the GIL back on.", None)
    environment: Variables = key("Variables for the tests.", table=dict)
    environment_pass: tuple[Variable, ...] = key(
        "Variables that the tests take from the caller. Their values are hidden in the logs.", ()
    )
    find_links: tuple[str, ...] = key("Folders or pages of wheels, for every scenario.", ())
    timeout: int = key("The time limit for one test command, in seconds.", 1800)
    scenarios: dict[Name, ScenarioSettings] = key("More scenarios.", table=dict)


# WAS The tables that say which parts a change affects, and how CI runs.


@dataclass(frozen=True, kw_only=True)
class Component:
    """A part of the repository. When it changes, it is built and tested."""

    paths: tuple[str, ...] = key("Its files, as gitignore patterns relative to the project.", ())
    labels: tuple[str, ...] = key("Pull-request labels that mean it, beside `category: NAME`.", ())
    revalidate: tuple[str, ...] | Literal["all"] = key("Components that are then built and tested too.", ())
    build: tuple[str, ...] | Literal["all"] = key("Components that are then built, but not tested.", ())


@dataclass(frozen=True, kw_only=True)
class AffectedSettings:
    """How `affected` reads a change."""

    by: Literal["paths", "labels"] = key("What names the changed components in a pull request.", "paths")
    skip_paths: tuple[str, ...] = key("Nothing runs if every changed file matches one of these.", ())
    skip_labels: tuple[str, ...] = key("Nothing runs if the pull request has only these labels.", ())


@dataclass(frozen=True, kw_only=True)
class CiStep:
    """A step of your own, before a job's work."""

    name: str = key("Its title.", "")
    run: str = key("A bash script.", "")
    uses: str = key("GitHub: an action, best pinned to a commit.", "")
    inputs: dict[str, str] = key("The action's inputs.", table=dict)

    def __post_init__(self) -> None:
        if bool(self.run) == bool(self.uses):
            raise ConfigError("a step needs either `run` or `uses`", "Give exactly one.")


@dataclass(frozen=True, kw_only=True)
class CiJobSettings:
    """Settings for the jobs that the table names, the more specific winning: `default`, a system (`linux`),
    a backend (`"linux.cpu"`), or `plan`, `images`, `sdist`, `native`, `manifest`, `store`, `status`,
    `publish` or `docs`. Any other name, with `sessions`, is a job of your own that `status` waits for.
    """

    runner: tuple[str, ...] = key("GitHub: the runner's labels.", ())
    pool: str = key("Azure: the agent pool.", "")
    verify_runner: tuple[str, ...] = key(
        "GitHub: test the wheels on this runner, such as one with a GPU.", ()
    )
    verify_pool: str = key("Azure: test the wheels in this agent pool.", "")
    route: Route | None = key(
        "How its wheels and presets are built. By default the project's, or else [one that fits](ci.md#routes).",
        None,
    )
    timeout: int = key("The time limit in minutes. By default, 120.", 0)
    shards: int = key("Split a backend's Pythons over this many jobs. Each compiles the core.", 0)
    container: str = key("An image that the whole job runs in.", "")
    mounts: tuple[str, ...] = key("Its volumes, as `/host:/container`.", ())
    secrets: tuple[Variable, ...] = key("Secrets that its `nox` steps get as variables.", ())
    environment: Variables = key("More variables for its `nox` steps.", table=dict)
    steps: tuple[CiStep, ...] = key("Your own steps.", ())
    sessions: tuple[str, ...] = key("Your own job: the arguments of each `nox -s` step.", ())
    system: Literal["linux", "macos", "windows"] | None = key(
        "Your own job: its system. By default, Linux.", None
    )


@dataclass(frozen=True, kw_only=True)
class CiSettings:
    """The workflows that `nox -s ci` writes. Their paths are from the top of the repository."""

    services: tuple[Name, ...] = key("The services to write for, such as `github` and `azure`.", ("github",))
    github_file: RelativePath = key("GitHub's workflow.", ".github/workflows/wheelyard.yml")
    azure_file: RelativePath = key("Azure's pipeline. The template goes beside it.", "azure-pipelines.yml")
    install: tuple[str, ...] = key(
        "pip's arguments for installing wheelyard. By default, the noxfile's requirement, or else where it "
        "was installed from. To ask for it by name, add `--index-url` and an index of your own.",
        (),
    )
    owner: Name | None = key("GitHub: run only in this owner's repository.", None)
    submodules: bool = key("Check out submodules.", True)
    branches: tuple[str, ...] = key("Pushes to these branches are built.", ("main", "master"))
    merge_queue: bool = key("GitHub: run in the merge queue.", True)
    manual: bool = key("GitHub: allow manual runs, with a build type.", True)
    cancel_superseded: bool = key("Cancel a pull request's run when a newer one starts.", True)
    pull_request_label: str = key(
        "Build a pull request only if it has this label, or one of those targets.", ""
    )
    pull_request_branches: tuple[str, ...] = key("Patterns of those target branches.", ())
    tags: tuple[str, ...] = key("Patterns of the tags that are releases.", ("v*",))
    release_on: Literal["tag", "github-release"] = key(
        "GitHub: what starts a release. Pushing such a tag, or publishing a GitHub release that has one.",
        "tag",
    )
    publish: Name | None = key("The repository that releases go to. Without it, nothing is uploaded.", None)
    publish_from: Name | None = key(
        "The one service that uploads. By default, the first of `services`.", None
    )
    azure_upload_group: str = key("Azure: the variable group that has the upload's credentials.", "")
    nightly: Cron | None = key('When to build a nightly, such as "0 0 * * 1" for Mondays.', None)
    nightly_publish: Name | None = key("The repository that nightlies go to.", None)
    waive: tuple[str, ...] = key("Backends that `status` and `publish` waive.", ())
    github_waive: tuple[str, ...] = key("More of those, on GitHub alone.", ())
    azure_waive: tuple[str, ...] = key("More of those, on Azure alone.", ())
    jobs: dict[str, CiJobSettings] = key("Runners, limits, secrets and steps.", table=dict)


# WAS The tables that say how the documentation is built.


@dataclass(frozen=True, kw_only=True)
class DocsProject:
    """One project's pages. `[tool.wheelyard.docs.subprojects.NAME]` takes the same keys."""

    title: str = key("Its name in the table of contents.", "")
    folder: str = key("Its folder; with `git`, within that repository.", ".")
    git: str = key("A repository to clone.", "")
    ref: str = key("Its branch, tag or commit. By default, its main branch.", "")
    link: Url | None = key("Another site that it is only a link to.", None)
    doc_builder: RelativePath = key("The folder of its pages, for Hugging Face's `doc-builder`.", "")
    library: str = key("The package that `doc-builder` documents, if the pages have API parts.", "")
    command: str = key("Any other builder. It may use `{output}`, `{version}` and `{language}`.", "")
    output: RelativePath = key(
        "Where `command` leaves the pages, if not in `{output}`. It may use `{version}` and `{language}`.", ""
    )
    requires: tuple[RequirementText, ...] = key("What the builder needs.", ())
    requirements_file: RelativePath = key("A requirements file for the builder, in its folder.", "")
    install: bool = key("Install its folder as a package.", False)
    wheel: bool = key("Install this project's freshly built wheel.", False)
    inputs: tuple[str, ...] = key("Patterns of the files that its pages depend on. By default, all.", ())
    environment: Variables = key("Variables for the builder.", table=dict)
    secrets: tuple[Variable, ...] = key("Secret variables that it, and no other, sees.", ())
    optional: bool = key("If it fails, leave it out with a warning.", False)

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
    """One site from several projects."""

    main: DocsProject | None = key("The project whose pages are at the top.", None)
    subprojects: dict[Name, DocsProject] = key("The others, each in a folder of its name.", table=dict)
    language: Name = key("The language's folder.", "en")
    paths: tuple[str, ...] = key("The preview runs only for changes to these. By default, for any.", ())
    label: str = key("The label that lets a fork's pull request build a preview.", "build-docs")
    components: tuple[str, ...] = key("With `--affected`, it runs only if one of these is affected.", ())

    @property
    def projects(self) -> list[DocsProject]:
        """The main one, and the others."""
        return [project for project in (self.main, *self.subprojects.values()) if project]

    def __post_init__(self) -> None:
        if (self.subprojects and not self.main) or (self.main and self.main.link):
            raise ConfigError("there is no main project", "Add [tool.wheelyard.docs.main] with a builder.")
        folded = [name.lower() for name in self.subprojects]
        for name in self.subprojects:
            if folded.count(name.lower()) > 1:
                raise ConfigError(f'the subproject "{name}" differs from another only in case', "Rename one.")


# WAS The tables that say how a release is named, described, kept and uploaded.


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
class NightlySettings:
    """What `--nightly` does to names and versions."""

    suffix: Name = key("Added to each distribution's name, after a hyphen.", "nightly")
    names: dict[Distribution, Distribution] = key("Nightly names that do not follow that rule.", table=dict)
    run_number: bool = key("Put the CI run's number, as five digits, after the date.", False)
    version_files: tuple[RelativePath, ...] = key("More files in which the version is replaced.", ())


@dataclass(frozen=True, kw_only=True)
class ManifestSettings:
    """The build's description, and the `CI_BUILD_*` variables."""

    product_type: Name = key("The kind of product, which also names its folder in the store.", "wheels")
    main_branches: tuple[str, ...] = key("Branches whose build numbers name no branch.", ("main", "master"))
    release_branches: tuple[str, ...] = key(
        "Patterns of branches that have no dev tag.", ("release/*", "releases/*")
    )
    rebuild_on_number: bool = key(
        "The wheels embed `CI_BUILD_NUMBER`, so one from another branch is stale.", False
    )


@dataclass(frozen=True, kw_only=True)
class StoreSettings:
    """The shared folder that `store` copies builds to."""

    root: str = key("The folder. `--store DIR` and `WHEELYARD_STORE` override it.", "")


@dataclass(frozen=True, kw_only=True)
class CompareSettings:
    """What users may lose since the last release. [Compare with the last release](comparing.md) has the kinds."""

    block: tuple[str, ...] = key("The kinds of loss that fail `compare` and stop `publish`, or `all`.", ())
    accept: tuple[str, ...] = key("Losses that are meant: a kind, or `kind:pattern` for some only.", ())

    def __post_init__(self) -> None:
        kinds = get_args(ChangeKind)
        require_known(self.block, ("all", *kinds), "`block` has the unknown kind")
        require_known(
            (entry.partition(":")[0] for entry in self.accept), kinds, "`accept` has the unknown kind"
        )


@dataclass(frozen=True, kw_only=True)
class RepositorySettings:
    """A package index. `pypi` and `testpypi` are built in."""

    upload_url: Url | None = key("Where twine uploads. By default, from this name's `.pypirc` section.", None)
    index_url: Url | None = key("Its simple index, to see what it holds and to install from.", None)
    index_username: str = key("A user name for reading the index.", "")
    index_password_variable: Variable | None = key("The variable with that user's password.", None)
    attestations: bool = key("Under trusted publishing, sign each file and upload its attestation.", True)
    delay: int = key("How many seconds an upload may take to show in the index.", 600)


# WAS The top of `[tool.wheelyard]`.


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """Which files are the source, and how they reach the build."""

    sdist: bool = key("Build wheels from the sdist. Turn it off for a project that has none.", True)
    root: str = key("A parent folder that holds all that the build reads, such as `..` in a monorepo.", ".")
    presets: str = key(
        "The folder with `CMakePresets.json`. By default the project's, or else the only one that has such a file "
        "among scikit-build-core's `cmake.source-dir`, `root`, and the folders in the project and in `root`.",
        "",
    )
    include: tuple[str, ...] = key("Patterns of files that git ignores and the build needs.", ())
    exclude: tuple[str, ...] = key("Patterns of files that are no part of the source.", ())


@dataclass(frozen=True, kw_only=True)
class NvidiaSettings:
    """Where `nox -s toolchains` gets CUDA 11.8 and TensorRT 8.6."""

    mirror: str = key(
        "An address or a folder with NVIDIA's files, in place of NVIDIA's own. `WHEELYARD_NVIDIA_MIRROR` overrides it.",
        "",
    )
    sha256: dict[str, Sha256] = key(
        "For a mirror that has packed them anew: their hashes, by file name.", table=dict
    )


@dataclass(frozen=True, kw_only=True)
class Config(SharedSettings):
    """Every key is optional. The keys down to `after-repair` apply to all backends."""

    route: Literal["auto", "cibuildwheel", "local"] = key("The default for `--route`.", "auto")
    compiler_cache: Literal["ccache", "sccache", "none"] = key(
        "With `sccache`, what this machine has not compiled comes from the storage that `SCCACHE_*` names.",
        "ccache",
    )
    cache_size: Size = key(
        "The limit for toolchains and tools, and again for each of the caches of ccache, sccache, uv and zig.",
        "15 GB",
    )
    conda_mirror: str = key("The address of a conda-forge mirror. `WHEELYARD_CONDA_MIRROR` overrides it.", "")
    pins: dict[Distribution, str] = key(
        "Other versions of wheelyard's tools, by PyPI name (`cmake`, `auditwheel`), or of `gcc`, `gfortran` or `rust`.",
        table=dict,
    )
    default_repository: Name | None = key(
        "The index for `publish` and `compare`. Without it that is `pypi`, unless `repositories` has one of your "
        "own: then `--repository` is required.",
        None,
    )
    source: SourceSettings = key("The source.", table=SourceSettings)
    nvidia: NvidiaSettings = key("NVIDIA's SDKs.", table=NvidiaSettings)
    linux: dict[Name, BackendSettings] = key("Linux backends.", table=dict)
    macos: dict[Name, BackendSettings] = key("macOS backends.", table=dict)
    windows: dict[Name, BackendSettings] = key("Windows backends.", table=dict)
    dependencies: dict[Name, Dependency] = key("Native dependencies, prepared in this order.", table=dict)
    native: dict[str, NativeSettings] = key("Presets that `status` requires.", table=dict)
    audit: AuditSettings = key("The audit.", table=AuditSettings)
    verify: VerifySettings = key("Tests of the installed wheel.", table=VerifySettings)
    compare: CompareSettings = key("The comparison with the last release.", table=CompareSettings)
    nightly: NightlySettings = key("Nightly builds.", table=NightlySettings)
    manifest: ManifestSettings = key("The manifest.", table=ManifestSettings)
    store: StoreSettings = key("The shared store.", table=StoreSettings)
    repositories: dict[Name, RepositorySettings] = key("Package indexes.", table=dict)
    components: dict[str, Component] = key("The repository's parts.", table=dict)
    affected: AffectedSettings = key("What a change touches.", table=AffectedSettings)
    ci: CiSettings = key("The CI workflows.", table=CiSettings)
    docs: DocsSettings = key("The documentation site.", table=DocsSettings)

    @property
    def ci_secrets(self) -> frozenset[str]:
        """The variables that CI jobs get as secrets, for whatever use."""
        return frozenset(name for job in self.ci.jobs.values() for name in job.secrets)

    @property
    def logins(self) -> frozenset[str]:
        """The variables that give access to one index, download or docs project."""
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
        """These are in no key, as they may be new on every run. The tests' secrets are, as they may be settings."""
        return self.ci_secrets | self.logins
