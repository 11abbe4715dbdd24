"""A record factory: a wheelhouse as real steps would leave it, with no compiler and no test run."""

import gzip

from support import wheels
from support.runs import run_of
from wheelyard.audit import contents
from wheelyard.records import step_keys
from wheelyard.records.record import SDIST_SUBJECT, NativeRecord, SdistRecord, VerifyRecord, WheelRecord
from wheelyard.verify import subjects

SDIST_CONTENT = "the hash of the sdist's files"


class RecordFactory:
    """Writes records that are current for a project and some options. Keywords replace a record's fields."""

    def __init__(self, made, options=""):
        self.made = made
        self._run = run_of(made, options)
        self._plan = self._run.plan
        self._workspace = self._run.workspace

    def everything(self):
        """A whole release that has passed."""
        for cell in self._plan.cells:
            self.tested_wheel(cell.id)
        for native in self._plan.natives:
            self.native(native.preset)
        self.sdist()
        return self

    def tested_wheel(self, cell_id, **changes):
        self.wheel(cell_id, **changes)
        for scenario in self._plan.scenarios:
            self.test(cell_id, scenario.name)

    def wheel(
        self, cell_id, *, python_tags=None, version="1.0", metadata="", files=None, executable=(), **fields
    ):
        cell = self._cell(cell_id)
        python_tags = python_tags or f"cp3{cell.python.minor}-{cell.python.short_name}"
        path = wheels.wheel(
            self._workspace.work,
            files,
            tag=f"{python_tags}-{cell.backend.platform}",
            name=self._run.release_name(cell.backend.distribution).replace("-", "_"),
            version=version,
            metadata=metadata,
            executable=executable,
        )
        packed = contents.read_metadata(path)
        usual = {
            "metadata_sha256": wheels.sha256(packed.info_files["METADATA"]),
            "first_files": packed.first_files(),
            "gate_key": step_keys.for_wheel(self._run, cell.backend),
            "cache_key": step_keys.build_settings(self._run, cell.backend, None),
            "artifacts": [self._workspace.deliver(path)],
            "route": "cibuildwheel",
            "build_type": self._run.options.build_type or "Release",
            "built_by": cell_id,
            "sdist_content": SDIST_CONTENT,
        }
        self._write(WheelRecord, cell_id, usual | fields)

    def test(self, cell_id, scenario_name, **fields):
        """A result for each Python and architecture that the cell's wheel is tested on."""
        cell = self._cell(cell_id)
        (scenario,) = (scenario for scenario in self._plan.scenarios if scenario.name == scenario_name)
        wheel = self._workspace.records.read(WheelRecord, cell_id).wheel
        fields = {
            "gate_key": step_keys.for_test(self._run, scenario),
            "artifacts": [wheel],
            "executor_kind": "gpu" if cell.backend.settings.cuda else "native",
        } | fields
        for subject in subjects.of_cell(self._run, cell, wheel):
            self._write(VerifyRecord, subject.record_subject(scenario, fields["executor_kind"]), fields)

    def native(self, preset, **fields):
        (native,) = (native for native in self._plan.natives if native.preset == preset)
        self._write(NativeRecord, preset, {"gate_key": step_keys.for_native(self._run, native)} | fields)

    def sdist(self, version="1.0", files=None, **fields):
        path = self._workspace.work / f"{self._run.release_name('tiny')}-{version}.tar.gz"
        wheels.sdist(path)
        if files:
            path.write_bytes(gzip.compress(wheels.tarred(files), mtime=0))
        usual = {
            "gate_key": step_keys.for_sdist(self._run),
            "artifacts": [self._workspace.deliver(path)],
            "content": SDIST_CONTENT,
            "version": version,
        }
        self._write(SdistRecord, SDIST_SUBJECT, usual | fields)

    def files(self, pattern):
        """Files of the wheelhouse. A pattern that matches none is a mistake in the test."""
        paths = sorted(self._workspace.wheelhouse.glob(pattern))
        assert paths, pattern
        return paths

    def remove(self, pattern):
        for path in self.files(pattern):
            path.unlink()

    def damage(self, pattern):
        for path in self.files(pattern):
            path.write_bytes(path.read_bytes() + b"!")

    def _cell(self, cell_id):
        (cell,) = (cell for cell in self._plan.cells if cell.id == cell_id)
        return cell

    def _write(self, kind, subject, fields):
        self._workspace.records.write(kind(subject=subject, **({"outcome": "passed"} | fields)))
