"""A target is one row, and a toolchain, build system, executor or CI provider is one entry in a list.

Each test registers a new one, and checks that the rest of wheelyard uses it with no other change.
"""

import contextlib
import json
import os

import pytest
import yaml

from support.projects import LINUX
from support.records import RecordFactory
from support.runs import AT_A_COMMIT, pipeline_of, run_of, run_session
from wheelyard.base import host
from wheelyard.base.errors import ConfigError, Unavailable
from wheelyard.building import systems
from wheelyard.ci import github, service, workflows
from wheelyard.ci.job_graph import JobGraph
from wheelyard.ci.pipeline import Machine
from wheelyard.ci.provider import Provider
from wheelyard.project import targets
from wheelyard.records.run import Event
from wheelyard.release import gate
from wheelyard.toolchains import gcc, registry
from wheelyard.toolchains.jobs import Contribution, Layer, merge
from wheelyard.toolchains.pinned.toolbox import Toolbox, toolbox_of
from wheelyard.toolchains.toolchain import Toolchain, ToolchainRequest
from wheelyard.verify import executors
from wheelyard.verify.executors import emulated
from wheelyard.verify.executors.executor import Executor

LOONGARCH64 = targets.Target(
    system="linux",
    arch="loongarch64",
    libc="glibc",
    tag_family="manylinux",
    machine="loongarch64",
    default_version=(2, 28),
    first_tag=(2, 17),
    conda_subdir="linux-loongarch64",
    uv_triple="loongarch64-unknown-linux",
    oci_platform="linux/loongarch64",
    emulator="qemu-execve-loongarch64",
    github_runner="a-loongson-runner",
)


class TestANewRow:
    @pytest.fixture(autouse=True)
    def row(self, monkeypatch):
        monkeypatch.setattr(targets, "TARGETS", [LOONGARCH64, *targets.TARGETS])

    @pytest.fixture
    def made(self, tiny):
        return tiny("", top="linux.loongarch64 = {}")

    def test_is_planned_and_selected(self, made):
        (cell,) = run_of(made, "--architecture loongarch64").selection.cells
        assert cell.identifier == "cp312-manylinux_loongarch64"

    def test_is_built_with_its_tag(self, fake_builds):
        record = fake_builds("linux.loongarch64 = {}").run()["cp312-linux-loongarch64"]
        assert record.wheel.name == "tiny-1.0-cp312-cp312-manylinux_2_28_loongarch64.whl"

    def test_is_run_by_its_emulator(self, made, monkeypatch):
        monkeypatch.setattr(host, "system", lambda: "linux")
        monkeypatch.setattr(host, "arch", lambda: "x86_64")
        monkeypatch.setattr(host, "glibc", lambda: (2, 36))
        monkeypatch.setattr(Toolbox, "conda_has", lambda *_: True)
        run = run_of(made)
        (cell,) = run.plan.cells
        assert executors.choose(run, cell, cell.backend.platform).name == "qemu"

    def test_is_gated(self, made):
        RecordFactory(made).wheel("cp312-linux-loongarch64")
        assert gate.evaluate(run_of(made)).rows["cp312-linux-loongarch64"]["min"].state == "missing"

    def test_gets_its_runner(self, made):
        (leg,) = json.loads(github.GitHub().outputs(pipeline_of(made))["build"])["include"]
        assert leg["runner"] == "a-loongson-runner"

    def test_asks_for_a_machine_where_a_service_has_none(self, made):
        made.append("pyproject.toml", 'ci.services = ["azure"]')
        with pytest.raises(
            ConfigError, match=r"(?s)azure has no hosted machine for manylinux_2_28_loongarch64.*`pool`"
        ):
            workflows.out_of_date(pipeline_of(made))

    def test_is_left_to_cibuildwheel_if_it_names_no_compiler(self, made):
        run = run_of(made)
        (backend,) = run.plan.backends
        with pytest.raises(Unavailable) as caught:
            gcc.select(ToolchainRequest("local", backend.platform, run.project, toolbox_of(run)))
        assert "--route cibuildwheel" in caught.value.remedy


class Fortran(Toolchain):
    def contribution(self, build):
        return Contribution(layer=Layer.TOOLCHAIN, default_variables={"FC": "gfortran"})

    def versions(self):
        return {"gfortran": "14"}


def test_a_new_toolchain_reaches_the_job_and_the_record(monkeypatch):
    monkeypatch.setattr(registry, "SELECTORS", [lambda request: Fortran(), lambda request: None])
    monkeypatch.setattr(registry, "ON_DEMAND", [])
    chosen = registry.Toolchains(ToolchainRequest("local", platform=None, project=None, toolbox=None))
    assert merge(chosen.contributions(build=None)).default_variables == {"FC": "gfortran"}
    assert chosen.versions() == {"gfortran": "14"}


def test_a_new_build_system_reaches_the_job(fake_builds, monkeypatch):
    def cargo(build, settings):
        return Contribution(
            layer=Layer.DEFAULTS, default_variables={"CARGO_BUILD_JOBS": str(build.processors)}
        )

    monkeypatch.setattr(systems, "SYSTEMS", [*systems.SYSTEMS, cargo])
    builds = fake_builds()
    builds.run("--jobs 3")
    assert builds.jobs["cp312-linux-cpu"].settings.default_variables["CARGO_BUILD_JOBS"] == "3"


class Darling(Executor):
    """Runs macOS wheels on Linux, as qemu and Wine run others."""

    kind = "emulated"
    name = "Darling"

    def __init__(self, request):
        self.request = request

    def resolver_target(self):
        return emulated.uv_target(self.request)

    @contextlib.contextmanager
    def sandbox(self, folder, sources):
        yield emulated.create_sandbox(self.request, folder, f"darling shell python{self.request.python}", {})


def select_darling(request):
    return Darling(request) if request.platform.system == "macos" else None


def test_a_new_executor_runs_what_no_other_can(tiny, monkeypatch, tmp_path):
    monkeypatch.setattr(host, "system", lambda: "linux")
    monkeypatch.setattr(executors, "SELECTORS", [*executors.SELECTORS, select_darling])
    run = run_of(tiny("", top="macos.arm64 = {}"))
    (cell,) = run.plan.cells
    executor = executors.choose(run, cell, cell.backend.platform)
    with executor.sandbox(tmp_path / "env", sources=None) as sandbox:
        assert "--python-platform=aarch64-apple-darwin" in sandbox.install_options
        assert "exec darling shell python3.12" in (sandbox.programs / "python").read_text()


class Listing(Provider):
    """A service whose pipeline is a list of commands."""

    name = "listing"
    machine_key = "runner"

    def event(self):
        if "LISTING_RUN" not in os.environ:
            return None
        return Event(service=self.name, name="push", run_number=int(os.environ["LISTING_RUN"]))

    def hosted_machine(self, target):
        return Machine(("any",), target.arch)

    def own_machine(self, settings):
        return None

    def own_test_machine(self, settings):
        return None

    def paths(self, pipeline):
        return ["listing.yml"]

    def render(self, pipeline):
        jobs = JobGraph(pipeline, self).jobs()
        return {"listing.yml": json.dumps([command.line for job in jobs for command in job.commands])}


class TestANewProvider:
    @pytest.fixture
    def made(self, tiny, monkeypatch):
        monkeypatch.setattr(service, "PROVIDERS", [*service.PROVIDERS, Listing()])
        made = tiny("", top=LINUX + 'ci = { services = ["listing"] }')
        monkeypatch.chdir(made.root)
        return made

    def test_tells_the_event(self, made, monkeypatch):
        monkeypatch.setenv("LISTING_RUN", "9")
        assert run_of(made).event.run_number == 9

    def test_writes_its_file(self, made):
        (made.root / "noxfile.py").write_text(f'# /// script\n# dependencies = ["{AT_A_COMMIT}"]\n# ///\n')
        assert run_session(made, "ci").data == {"changed": ["listing.yml"]}
        assert yaml.safe_load(made.read("listing.yml"))[-1] == "nox -s status"
