"""Each thing that ccache and sccache say they cannot see is keyed or not cached, with the real compiler and ccache."""

import os
import subprocess
import sys

import pytest

from support import languages, plain
from support.projects import BUILD_SH, CMAKE, NO_SDIST, Project, empty_compiler_cache
from wheelyard.agent.compiler_cache import watch_lookups
from wheelyard.agent.job import Job as AgentJob
from wheelyard.agent.job import JobSettings, Task
from wheelyard.building.routes import running
from wheelyard.project.config import Config
from wheelyard.toolchains.pinned import conda


@pytest.fixture(scope="module")
def tools():
    return plain.compilers(), conda.Conda(Config()).install(conda.programs("ccache")) / "bin/ccache"


class Job(Project):
    """A folder in which commands are run through the launcher, and again without it."""

    def __init__(self, root, tools):
        super().__init__(root)
        compilers, ccache = tools
        install = f"from wheelyard_agent import compiler_cache as m; m.install_launcher(m.Path({str(root)!r}), {str(ccache)!r}, '')"
        subprocess.run([sys.executable, "-Bc", install], cwd=running.agent_folder(), check=True)
        self._launcher = root / "cache/launcher"
        self.env = {
            "PATH": f"{root}/bin:{compilers}:{os.defpath}",
            "CCACHE_DIR": str(root.parent / "ccache"),
            "CCACHE_STATSLOG": str(root / "statistics"),
            "CCACHE_NOHASHDIR": "1",
            "WHEELYARD_TREE": str(root),
        }
        settings = JobSettings(lookups=str(root.parent / "lookups"))
        watch_lookups(AgentJob(str(root), str(root), settings, Task()), self.env)

    def run(self, command, *, cached=True):
        words = [self._launcher] if cached else []
        subprocess.run([*words, *command.split()], cwd=self.root, env=self.env, check=True)

    def compile(self, command):
        """Says whether the cache answered. The object must be the compiler's own, either way."""
        self.write({"statistics": ""}).run(f"{command} -c -o a.o")
        through_cache = (self.root / "a.o").read_bytes()
        self.run(f"{command} -c -o a.o", cached=False)
        assert through_cache == (self.root / "a.o").read_bytes()
        return "cache_hit" in self.read("statistics")


@pytest.fixture
def job(tmp_path, tools):
    return Job(tmp_path / "job", tools)


def test_another_folder_shares_an_object_though_it_has_other_unused_options_and_macros(job, tmp_path, tools):
    other = Job(tmp_path / "other", tools)
    for number, each in enumerate((job, other)):
        text = '#include "config.h"\nconst char *name = __FILE__;\n'
        each.write({"a.c": text, "config.h": f"#define UNUSED {number}\n"})
        assert each.compile(f"gcc -g -DPYTHON={number} -I/python{number} {each.root}/a.c") == bool(number)


def test_a_folder_that_is_compiled_in_is_the_jobs_own(job, tmp_path, tools):
    for each in (job, Job(tmp_path / "other", tools)):
        each.write({"a.c": "const char *folder = FOLDER;\n"})
        assert not each.compile(f'gcc -DFOLDER="{each.root}" a.c')


def test_a_hit_writes_the_jobs_own_dependency_file(job):
    job.write({"a.c": '#include "a.h"\n', "a.h": ""}).run("gcc -MMD -c a.c -o a.o")
    expected = job.read("a.d")
    (job.root / "a.d").unlink()
    job.run("gcc -MMD -c a.c -o a.o")
    assert (job.read("a.d"), "cache_hit" in job.read("statistics")) == (expected, True)


INCLUDES_X = {"a.c": "#include <x>\nint x = X;\n", "second/x": "#define X 1\n"}
COLUMN = "#include <source_location>\nint f() { %s return std::source_location::current().column(); }\n"
WRAPPER = '#!/bin/sh\nexec gcc {} "$@"\n'


@pytest.mark.parametrize(
    ("command", "before", "after"),
    [
        pytest.param(
            "gcc -Ifirst -Isecond a.c", INCLUDES_X, {"first/x": "#define X 2\n"}, id="a hiding header"
        ),
        pytest.param(
            "gcc -I. a.c",
            {"a.c": "#if __has_include(<y>)\nint y;\n#endif\n"},
            {"y": ""},
            id="a header that appears",
        ),
        pytest.param("g++ -std=c++20 a.cpp", {"a.cpp": COLUMN % ""}, {"a.cpp": COLUMN % "  "}, id="a column"),
        pytest.param(
            "gcc @options a.c",
            {"a.c": "int f(int x) { return x * 2; }\n", "options": "-O0"},
            {"options": "-O2"},
            id="a response file",
        ),
        pytest.param(
            "mycc a.c",
            {
                "a.c": "int f(int x) { return x * 2; }\n",
                "bin/mycc": WRAPPER.format("$(cat flags)"),
                "flags": "-O1",
            },
            {"flags": "-O2"},
            id="what a wrapper adds",
        ),
    ],
)
def test_a_change_is_keyed(job, command, before, after):
    job.write(before)
    for program in job.root.glob("bin/*"):
        program.chmod(0o755)
    assert [job.compile(command), job.compile(command)] == [False, True]
    assert not job.write(after).compile(command)


def count_preprocessing(job, tools):
    """Make `gcc` note each run of the preprocessor, and return a function that counts them."""
    notes = job.root.parent / "preprocessed"
    script = f'#!/bin/sh\ncase " $* " in *" -E "*) printf + >>{notes} ;; esac\nexec {tools[0]}/gcc "$@"\n'
    (job.write({"bin/gcc": script}).root / "bin/gcc").chmod(0o755)
    return lambda: len(notes.read_text())


def test_the_preprocessor_runs_once_for_every_job(job, tmp_path, tools):
    other = Job(tmp_path / "other", tools)
    other.env["PATH"] += ":/another/python/bin"
    for each in (job, other, job):
        runs = count_preprocessing(each, tools)
        each.write({"a.c": "#include <stdio.h>\nint a = EOF;\n"}).compile(f"gcc -MD {each.root}/a.c")
        assert f"{each.root}/a.c" in each.read("a.d")
    assert runs() == 1


def link(job, name, target):
    (job.root / name).unlink(missing_ok=True)
    (job.root / name).symlink_to(target)


def asks_for(name):
    """A source in which no reading of the text would find the name, or even that it asks."""
    macros = "#define JOIN(a, b) a##b\n#define QUOTE(a) #a\n"
    return f"{macros}#if JOIN(__has_, include)(QUOTE({name}))\nint has;\n#endif\n"


ONCE = "#pragma once\n1,\n"


@pytest.mark.parametrize(
    ("source", "change"),
    [
        (asks_for("new.h"), lambda job: job.write({"one/new.h": ""})),
        (asks_for("new.h"), lambda job: job.write({"absent/new.h": ""})),
        (asks_for("../up.h"), lambda job: job.write({"../up.h": ""})),
        (asks_for("value.h"), lambda job: link(job, "system", "absent")),
        (asks_for("new.h"), lambda job: job.write({"more/new.h": ""}).env.update(CPATH="more")),
        ("#include <value.h>\n", lambda job: link(job, "system", "two")),
        (
            'int a[] = {\n#include "one/once.h"\n#include "two/once.h"\n};',
            lambda job: os.utime(job.root / "two/once.h", (5, 5)),
        ),
    ],
)
def test_whatever_the_preprocessor_looked_at_is_checked(job, tools, source, change):
    runs = count_preprocessing(job, tools)
    header = "const char *name = __FILE__;\n"
    job.write(
        {"a.c": source, "one/value.h": header, "two/value.h": header, "one/once.h": ONCE, "two/once.h": ONCE}
    )
    for folder in ("one", "two"):
        os.utime(job.root / folder / "once.h", (1, 1))
    link(job, "system", "one")
    command = f"gcc -Iabsent -isystem {job.root}/system a.c"
    assert [job.compile(command), job.compile(command), runs()] == [False, True, 1]
    change(job)
    assert not job.compile(command)


def test_the_launcher_imports_nothing_slow():
    code = "import sys, wheelyard_agent.launcher; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-SBc", code], cwd=running.agent_folder(), text=True)
    assert not {"re", "json", "pathlib", "subprocess", "typing"} & set(imported.split())


def test_the_launcher_keeps_its_bytecode_in_the_jobs_folder(job):
    job.write({"a.c": "int a;"}).compile("gcc a.c")
    assert list(job.root.glob("cache/agent-*/wheelyard_agent/__pycache__/launcher.*.pyc"))


def test_a_compiler_that_cannot_start_is_named(job, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        job.write({"a.c": "int a;"}).run("no-such-cc -c a.c -o a.o")
    assert capfd.readouterr().err == "wheelyard: cannot start no-such-cc: No such file or directory\n"


def test_time_macros_are_keyed(job):
    job.write({"a.c": "const char *when = __DATE__ __TIME__ __TIMESTAMP__;\n"})
    job.env["SOURCE_DATE_EPOCH"] = "1700000000"
    assert [job.compile("gcc a.c"), job.compile("gcc a.c")] == [False, True]
    os.utime(job.root / "a.c", (1, 1))
    assert not job.compile("gcc a.c")
    job.env["SOURCE_DATE_EPOCH"] = "1800000000"
    assert not job.compile("gcc a.c")


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.s", '.include "data"\n', ""),
        ("a.S", '.INCBIN "data"\n', ""),
        ("a.anything", '.include "data"\n', "-x assembler"),
        ("a.i", '__asm__(".incbin \\"data\\"");\n', ""),
        ("a.c", '__asm__(".include \\"data\\"");\n', ""),
        ("a.c", '#define D(x) "." #x\n__asm__(D(incbin)\n"\\t\\"data\\"");\n', ""),
        ("a.c", '__asm__("\\056incbin \\"data\\"");\n', ""),
        ("a.c", "int a;\n", "-Wa,data"),
    ],
)
def test_what_the_assembler_reads_is_never_stale(job, name, text, options):
    for number in (1, 2):
        job.write({name: text, "data": f".byte {number}\n"})
        assert not job.compile(f"gcc {options} {name}")


@pytest.mark.parametrize(
    "options",
    [
        "-fprofile-use -Wno-missing-profile",
        "-std=c++20 -fmodules-ts",
        "-Btools/",
        "-specs=own.specs",
        "-specs own.specs",
        "-fopt-info-all=report",
    ],
)
def test_an_option_that_uses_other_files_is_never_cached(job, options):
    job.write({"a.cpp": "int a;\n", "own.specs": ""})
    assert [job.compile(f"g++ {options} a.cpp") for _ in range(2)] == [False, False]


PRECOMPILE = "gcc -x c-header -c all.h -o all.h.gch"


@pytest.mark.parametrize("text", ["#define X {}\n", "enum {{ X = {} }};\n"])
def test_a_precompiled_header_is_keyed_by_what_it_was_made_from(job, text):
    hits = []
    for number in (1, 1, 2):
        job.write({"a.c": "int x = X;\n", "all.h": text.format(number)}).run(PRECOMPILE)
        hits.append(job.compile("gcc -include all.h a.c"))
    assert hits == [False, True, False]


def test_an_outdated_precompiled_header_leaves_no_object_for_the_new_text(job):
    job.write({"a.c": "int x = X;\n", "all.h": "enum { X = 1 };\n"}).run(PRECOMPILE)
    job.write({"all.h": "enum { X = 2 };\n"}).compile("gcc -include all.h a.c")
    job.run(PRECOMPILE)
    assert not job.compile("gcc -include all.h a.c")


def test_a_precompiled_header_of_unknown_origin_is_never_cached(job):
    job.write({"a.c": "int x = X;\n", "all.h": "enum { X = 1 };\n"}).run(PRECOMPILE, cached=False)
    assert [job.compile("gcc -include all.h a.c") for _ in range(2)] == [False, False]


def test_a_header_that_changes_during_a_compilation_leaves_no_object(job):
    script = '#!/bin/sh\ncase "$*" in *"-o a.o") [ -e changed ] || { sleep 0.1; cp new changed; cp new x; };; esac\nexec gcc "$@"\n'
    job.write({"a.c": '#include "x"\n', "x": "int x = 1;\n", "new": "int x = 2;\n", "bin/mycc": script})
    (job.root / "bin/mycc").chmod(0o755)
    job.run("mycc a.c -c -o a.o")
    assert not job.write({"x": "int x = 1;\n"}).compile("mycc a.c")


def test_the_compilers_errors_and_exit_code_come_through(job, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        job.write({"a.c": "int x = undeclared;\n"}).run("gcc -c a.c -o a.o")
    assert capfd.readouterr().err.count("error:") == 1


def test_cmakes_cpp20_core_compiles_once_but_for_the_files_that_use_modules(tiny):
    cmake = CMAKE.replace("project(tiny C)", "project(tiny C CXX)") + (
        "target_compile_features(core PRIVATE cxx_std_20)\n"
        "target_sources(core PRIVATE plain.cpp user.cpp PRIVATE FILE_SET CXX_MODULES FILES value.cpp)\n"
    )
    files = {
        "CMakeLists.txt": cmake,
        "core/core.c": "int imported(void), plain(void);\nint answer(void) { return imported() + plain(); }\n",
        "plain.cpp": 'extern "C" int plain() { return 40; }\n',
        "user.cpp": 'import value;\nextern "C" int imported() { return number; }\n',
        "value.cpp": "export module value;\nexport constexpr int number = 1;\n",
    }
    made, cache = tiny(pythons=("3.12", "3.13"), top=NO_SDIST, files=files), empty_compiler_cache()
    assert made.build(env=cache).hits == [0, 2]
    made.replace("value.cpp", "= 1", "= 2").build("--python 3.12", env=cache)
    assert made.evaluate() == "42"


def test_mesons_core_with_a_precompiled_header_compiles_once(tmp_path):
    script = """\
project('tiny', 'c')
core = static_library('core', 'core/core.c', c_pch: 'pch/all.h', include_directories: 'core', pic: true)
import('python').find_installation(pure: false).extension_module('_tiny', 'module.c', link_with: core, install: true)
"""
    files = {"meson.build": script, "pch/all.h": "#define EXTRA 1\n"}
    made = languages.with_backend(
        tmp_path / "tiny", "meson-python", "mesonpy", files, pythons=("3.12", "3.13"), top=NO_SDIST
    )
    assert made.build(env=empty_compiler_cache()).hits == [0, 1]


def test_a_ccache_that_the_build_finds_for_itself_keeps_nothing(quick, tools, tmp_path):
    script = f"{tools[1]} gcc -fPIC -c own.c -o own.o\nLIBS=own.o\n{BUILD_SH}"
    files = {"build.sh": script, "own.c": '__asm__(".include \\"core/k\\"");\n', "core/core.c": ""}
    made = quick(top=f'environment.CCACHE_DIR = "{tmp_path}/ccache"', files=files)
    for number in (1, 2):
        text = f".text\n.globl answer\n.hidden answer\nanswer: movl ${number}, %eax\nret\n"
        made.write({"core/k": text}).build()
        assert made.evaluate() == str(number)
