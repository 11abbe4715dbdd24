"""From repaired wheels to the one that is released: merged, named, described, signed and audited."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from wheelyard.audit import own_build
from wheelyard.audit.findings import Finding
from wheelyard.audit.rules import Rules
from wheelyard.base import cache, child_env, process, shell, terminal
from wheelyard.building import repair, sbom, wheelfile
from wheelyard.building.cibuildwheel_settings import CibuildwheelSettings
from wheelyard.building.compiling import CompiledWheel
from wheelyard.jobs.component import Component
from wheelyard.plan.cells import Backend, Cell
from wheelyard.run.checkout import Checkout
from wheelyard.run.inputs import RunInputs
from wheelyard.toolchains.pinned.toolbox import Toolbox

Auditor = Callable[[Path, Rules, Iterable[Finding]], list[Finding]]
_TYPING_FILES = (".pyi", "/py.typed")


class WheelFinisher:
    """Without `signs`, `after-repair` does not run: it may need credentials that a mere check does not have."""

    def __init__(
        self, inputs: RunInputs, checkout: Checkout, toolbox: Toolbox, auditor: Auditor, *, signs: bool
    ) -> None:
        self._inputs = inputs
        self._checkout = checkout
        self._toolbox = toolbox
        self._auditor = auditor
        self._signs = signs

    def finish(
        self, backend: Backend, compiled: Sequence[CompiledWheel], from_dependencies: Sequence[Component]
    ) -> Path:
        """`compiled` has a wheel for each of the builders, which is one but for a cross-built universal2."""
        wheel = compiled[0].path
        if len(compiled) > 1:
            halves = [
                wheelfile.conform(half.path, platform)
                for half, platform in zip(compiled, backend.platform.slices, strict=True)
            ]
            wheel = repair.merge(self._toolbox, backend.platform, halves, wheel.parent.with_name("merged"))
        with wheelfile.conformed(
            wheel,
            backend.platform,
            name=self._new_name(backend, wheel),
            nightly_tag=self._checkout.nightly_tag(),
            requires=backend.settings.requires,
            set_aside=compiled[0].set_aside,
        ) as folder:
            if backend.settings.cuda:
                repair.search_nvidia_packages(self._toolbox, backend.settings.cuda, folder, compiled[0].image)
            # The repair looks in the dependencies first, so a library that both have is theirs.
            sbom.add(folder, [*from_dependencies, *(item for part in compiled for item in part.components)])
        wheel = wheelfile.sole_wheel(wheel.parent)
        if self._signs and backend.settings.after_repair:
            self._sign(backend, wheel)
        return wheelfile.sole_wheel(wheel.parent)

    def audit(
        self,
        cell: Cell,
        wheel: Path,
        compiled: Sequence[CompiledWheel],
        cibuildwheel: CibuildwheelSettings,
        work: Path,
    ) -> list[Finding]:
        terminal.step("auditing")
        rules = Rules(
            settings=self._inputs.config.audit,
            pins=self._inputs.config.pins,
            excluded=repair.all_exclusions(cell.backend, cibuildwheel),
            own_build=True,
            gpu_architectures=cell.backend.settings.cuda_architectures,
            builder_folders=(work.as_posix(), cache.root().as_posix()),
            keeps_debug_information=cell.backend.settings.strip == "none" or compiled[0].is_for_debugging,
            typing_files=tuple(name for name in self._checkout.tree().files if name.endswith(_TYPING_FILES)),
        )
        from_build = [
            finding
            for part in compiled
            for finding in own_build.check_flags(part.compile_flags, part.build_type)
        ]
        return self._auditor(wheel, rules, from_build)

    def _new_name(self, backend: Backend, wheel: Path) -> str:
        """Nothing, if the wheel keeps the name that it was built with."""
        if backend.settings.distribution:
            return self._inputs.release_name(backend.settings.distribution)
        if not self._inputs.options.nightly:
            return ""
        if backend.settings.cmake_wheel:  # a CMake target names its wheel as it likes
            return self._inputs.release_name(wheel.name.partition("-")[0].replace("_", "-"))
        return self._inputs.release_name(self._inputs.project.name)

    def _sign(self, backend: Backend, wheel: Path) -> None:
        terminal.step("running after-repair")
        root = self._inputs.project.root
        filled = shell.expand(backend.settings.after_repair, {"wheel": wheel, "project": root})
        process.run(
            filled,
            what="`after-repair`",
            cwd=root,
            env=child_env.signing_hook(backend.settings.environment_pass),
        )
