"""FetchContent under the agent's toolchain file, with the real CMake and no compiler."""

import hashlib
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import servers, wheels
from support.projects import Project
from wheelyard.agent import cmake
from wheelyard.agent.job import Job, JobSettings, Task
from wheelyard.base import files
from wheelyard.project.config import Config
from wheelyard.toolchains.dependencies import notices
from wheelyard.toolchains.pinned.toolbox import Toolbox

ARCHIVE = wheels.tarred(
    {"knob/knob.h": "old", "knob/LICENSE": "Free.", "knob/CMakeLists.txt": "set(ADDED 1 CACHE BOOL x)"}
)
SHA256 = f"URL_HASH SHA256={wheels.sha256(ARCHIVE)}"
MAKE_AVAILABLE = "FetchContent_Declare(knob {})\nFetchContent_MakeAvailable(knob)"
# Each way to fetch: CMake's oldest version, which decides how it downloads, and the code.
FORMS = {
    "in a sub-build": ("3.24", MAKE_AVAILABLE),
    "directly": ("4.0", MAKE_AVAILABLE),
    "by Populate": ("3.24", "FetchContent_Declare(knob {})\nFetchContent_Populate(knob)"),
    "by Populate, undeclared": ("4.0", "FetchContent_Populate(knob {})"),
}
PATCH = 'PATCH_COMMAND sh -c "echo -n , patched >> knob.h"'


class Builds:
    """Configures a project in a new build tree each time, with one folder of downloads."""

    def __init__(self, folder):
        self.folder = folder
        self.downloads = files.empty_folder(folder / "kept downloads")
        self._numbers = itertools.count()

    def start(self, code, minimum="3.24", first=""):
        self.job = self.folder / f"job{next(self._numbers)}"
        head = f"cmake_minimum_required(VERSION {minimum})\n{first}\nproject(p NONE)\ninclude(FetchContent)"
        tail = 'file(WRITE ${CMAKE_BINARY_DIR}/where.txt "${knob_SOURCE_DIR}")'
        Project(self.job / "src").write({"CMakeLists.txt": f"{head}\n{code}\n{tail}\n"})
        path = [*map(str, Toolbox(Config()).cmake_folders()), "/usr/bin", "/bin"]
        env = {"PATH": os.pathsep.join(path), "GIT_ALLOW_PROTOCOL": "file:http"}
        settings = JobSettings(downloads=str(self.downloads))
        cmake.prepare(Job(str(self.job), str(self.job / "src"), settings, Task()), {}, env, [])
        command = ["cmake", "-S", "src", "-B", "build", "-G", "Ninja"]
        return subprocess.Popen(
            command, cwd=self.job, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def configure(self, *arguments, **keywords):
        """Gives the folder of the content `knob`."""
        process = self.start(*arguments, **keywords)
        output, _ = process.communicate()
        assert process.returncode == 0, output
        return Path((self.job / "build/where.txt").read_text())

    @property
    def components(self):
        return {component.name: component for component in notices.fetched(self.job)}


@pytest.fixture
def builds(tmp_path):
    return Builds(tmp_path)


@pytest.fixture
def requests():
    return []


@pytest.fixture
def url(requests):
    def answer(request):
        requests.append(request.headers.get("X-Token"))
        return 200, ARCHIVE

    with servers.serving(answer) as address:
        yield f"URL {address}/knob-1.2.tar"


@pytest.fixture
def repository(tmp_path):
    """A repository with a submodule, a link and a program."""
    made = Project(tmp_path / "origin").write(
        {"knob.h": "old", "LICENSE": "Free.", "run": "", "inner/inner.h": ""}
    )
    (made.root / "link.h").symlink_to("knob.h")
    (made.root / "run").chmod(0o755)
    return made.make_submodule("inner", tmp_path / "inner-origin", "v0")


def at_its_commit(repository):
    return f"GIT_REPOSITORY {repository.root} GIT_TAG {repository.git('rev-parse', 'HEAD')}"


@pytest.mark.parametrize("form", FORMS)
def test_an_archive_with_a_hash_is_downloaded_once_and_patched_each_time(builds, url, requests, form):
    minimum, code = FORMS[form]
    for _ in range(2):
        folder = builds.configure(code.format(f'{url} {SHA256} HTTP_HEADER "X-Token: mine" {PATCH}'), minimum)
        assert (folder / "knob.h").read_text() == "old, patched" and folder.is_relative_to(
            builds.job / "build"
        )
    assert requests == ["mine"]
    knob = builds.components["knob"]
    assert (knob.version, knob.hashes, knob.linked) == ("1.2", {"SHA-256": wheels.sha256(ARCHIVE)}, True)
    assert [path.read_text() for path in knob.license_files] == ["Free."]


@pytest.mark.parametrize("form", FORMS)
def test_a_commit_is_cloned_once_and_is_as_a_new_clone_would_be(builds, repository, tmp_path, form):
    minimum, code = FORMS[form]
    commit, declaration = repository.git("rev-parse", "HEAD"), f"{at_its_commit(repository)} {PATCH}"
    builds.configure(code.format(declaration), minimum)
    shutil.rmtree(repository.root)
    shutil.rmtree(tmp_path / "inner-origin")
    clone = Project(builds.configure(code.format(declaration), minimum))
    assert clone.read("knob.h") == "old, patched" and (clone.root / "inner/inner.h").exists()
    assert (clone.git("rev-parse", "HEAD"), clone.git("status", "--short")) == (commit, "M knob.h")
    assert (builds.components["knob"].version, builds.components["knob"].commit) == (commit, commit)


def test_a_clone_without_its_submodules_is_kept_apart(builds, repository):
    bare = builds.configure(MAKE_AVAILABLE.format(f'{at_its_commit(repository)} GIT_SUBMODULES ""'))
    whole = builds.configure(MAKE_AVAILABLE.format(at_its_commit(repository)))
    assert [(folder / "inner/inner.h").exists() for folder in (bare, whole)] == [False, True]


@pytest.mark.parametrize("name", ["main", "v1.2"])
def test_a_branch_or_a_tag_is_fetched_afresh(builds, repository, name):
    for text in ("one", "two"):
        repository.write({"knob.h": text}).commit().git("tag", "--force", "v1.2")
        folder = builds.configure(MAKE_AVAILABLE.format(f"GIT_REPOSITORY {repository.root} GIT_TAG {name}"))
        assert (folder / "knob.h").read_text() == text
    assert builds.components["knob"].commit == repository.git("rev-parse", "HEAD")


def test_an_archive_with_no_hash_is_downloaded_afresh(builds, url, requests):
    for _ in range(2):
        builds.configure(MAKE_AVAILABLE.format(url))
    assert len(requests) == 2 and builds.components["knob"].version == "1.2"


def test_builds_side_by_side_share_one_download(builds, url, requests):
    md5 = hashlib.md5(ARCHIVE).hexdigest().upper()
    processes = [builds.start(MAKE_AVAILABLE.format(f"{url} URL_MD5 {md5}")) for _ in range(3)]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert len(requests) == 1


def test_damaged_downloads_are_fetched_again(builds, url, repository):
    for declaration in (f"{url} {SHA256}", at_its_commit(repository)):
        builds.configure(MAKE_AVAILABLE.format(declaration))
        for path in builds.downloads.iterdir():
            path.write_bytes(path.read_bytes().replace(b"old", b"bad"))
        assert (builds.configure(MAKE_AVAILABLE.format(declaration)) / "knob.h").read_text() == "old"


def test_a_wrong_hash_fails_and_keeps_nothing(builds, url):
    process = builds.start(MAKE_AVAILABLE.format(f"{url} URL_HASH SHA256={'0' * 64}"))
    assert "does not match expected value" in process.communicate()[0] and process.returncode
    assert not sum(files.sizes(builds.downloads).values())


@pytest.mark.parametrize("minimum", ["3.24", "4.0"])
def test_a_file_that_is_not_unpacked_keeps_its_name(builds, url, minimum):
    code = MAKE_AVAILABLE.format(
        f"{url.replace('knob-1.2.tar', 'weights.bin')} {SHA256} DOWNLOAD_NO_EXTRACT TRUE"
    )
    assert files.sizes(builds.configure(code, minimum)) == {"weights.bin": len(ARCHIVE)}


def test_nothing_is_downloaded_that_find_package_finds(builds, url, requests, tmp_path):
    Project(tmp_path / "installed").write({"knobConfig.cmake": ""})
    builds.configure(MAKE_AVAILABLE.format(f"{url} {SHA256} FIND_PACKAGE_ARGS PATHS {tmp_path}/installed"))
    assert requests == [] and builds.components == {}


def test_the_projects_own_dependency_provider_still_works(builds, url, requests, tmp_path):
    provider = (
        "macro(provide method name)\nFetchContent_SetPopulated(${name} SOURCE_DIR /provided)\nendmacro()\n"
    )
    provider += (
        "cmake_language(SET_DEPENDENCY_PROVIDER provide SUPPORTED_METHODS FETCHCONTENT_MAKEAVAILABLE_SERIAL)"
    )
    Project(tmp_path).write({"provider.cmake": provider})
    first = f"set(CMAKE_PROJECT_TOP_LEVEL_INCLUDES {tmp_path}/provider.cmake)"
    assert builds.configure(MAKE_AVAILABLE.format(f"{url} {SHA256}"), first=first) == Path("/provided")
    assert requests == []


def test_the_projects_own_folder_is_not_third_party_code(builds, tmp_path):
    own = Project(tmp_path / "own").write({"own.h": ""})
    builds.configure(MAKE_AVAILABLE.format(f"SOURCE_DIR {own.root}"))
    assert builds.components == {}


def test_a_password_in_a_repositorys_address_is_not_kept(builds, repository):
    repository.git("update-server-info")

    def answer(request):
        path = repository.root / ".git" / request.path.partition("?")[0].removeprefix("/knob/")
        if servers.password_of(request) != "made-up-password":
            return 401, b"", {"WWW-Authenticate": "Basic"}
        return (200, path.read_bytes()) if path.is_file() else (404, b"")

    with servers.serving(answer) as address:
        declaration = at_its_commit(repository).replace(str(repository.root), f"{address}/knob")
        builds.configure(
            MAKE_AVAILABLE.format(
                declaration.replace("://", "://user:made-up-password@") + ' GIT_SUBMODULES ""'
            )
        )
    kept = b"".join(path.read_bytes() for path in builds.downloads.iterdir())
    assert b"Free." in kept and b"made-up-password" not in kept


@pytest.mark.parametrize(
    ("names", "is_listed"),
    [
        (["bin/generate", "share/man/generate.1", "LICENSE", "README.md"], False),
        (["bin/generate", "runtime.h"], True),
        (["bin/generate.exe", "bin/runtime.dll"], True),
        (["share/weights.bin"], True),
    ],
)
def test_content_counts_unless_it_is_only_a_tool(builds, tmp_path, names, is_listed):
    (tmp_path / "knob.tar").write_bytes(wheels.tarred({f"knob/{name}": "" for name in names}))
    builds.configure(MAKE_AVAILABLE.format(f"URL {tmp_path}/knob.tar"))
    assert builds.components["knob"].linked == is_listed
