"""scikit-build-core. Other build backends ignore its variables, and some wrap it, so every wheel gets them."""

from __future__ import annotations

from wheelyard.jobs.contribution import Contribution, Layer, define_value
from wheelyard.wheels.systems.request import SystemRequest


def contribution(request: SystemRequest) -> Contribution | None:
    if request.task.hook != "wheel":
        return None
    variables = {"SKBUILD_BUILD_DIR": request.build_folder}
    build_type = define_value(request.settings.defines, "CMAKE_BUILD_TYPE")
    if build_type is not None:  # it also chooses by this whether to strip
        variables["SKBUILD_CMAKE_BUILD_TYPE"] = build_type
    return Contribution(layer=Layer.REQUIRED, variables=variables)
