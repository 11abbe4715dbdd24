"""Small projects with the shapes of the large ones that the recipes are for."""

import json
import re

from support.projects import CPU, PYPROJECT, ROOT, UNITTEST, Project

RECIPES = dict(
    re.findall(r"(?s)\n## ([^:]+).*?```toml\n(.*?)```", (ROOT / "docs/recipes.md").read_text("utf-8"))
)
_CMAKE = """\
cmake_minimum_required(VERSION 3.21...4.0)
project(tiny VERSION 1.0 LANGUAGES C)
if(NOT ENABLE_PYTHON)
  add_library(core SHARED core/core.c)
  target_compile_definitions(core PRIVATE EXTRA=0)
  target_include_directories(core PRIVATE core)
  export(TARGETS core FILE CoreConfig.cmake)
  install(TARGETS core)
  enable_testing()
  add_executable(check check.c)
  target_link_libraries(check core)
  add_test(NAME check COMMAND check)
  return()
endif()
if(CORE_BUILD)
  find_package(Core REQUIRED PATHS "${CORE_BUILD}")
else()
  add_library(core OBJECT core/core.c)
  target_compile_options(core PRIVATE -DEXTRA=0 -fPIC "-I${PROJECT_SOURCE_DIR}/core")
  enable_testing()
  add_executable(check check.c)
  target_link_libraries(check core)
  add_test(NAME check COMMAND check)
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)
Python3_add_library(_tiny MODULE module.c WITH_SOABI)
target_link_libraries(_tiny PRIVATE core)
add_custom_target(wheel ALL COMMAND "${Python3_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/pack.py" $<TARGET_FILE:_tiny> DEPENDS _tiny)
install(DIRECTORY "${PROJECT_BINARY_DIR}/wheel/" DESTINATION tools COMPONENT python_wheels)
"""
_PACK = """\
import pathlib, shutil, subprocess, sys, sysconfig
shutil.copytree(pathlib.Path(__file__).with_name("tiny"), "stage/tiny", dirs_exist_ok=True)
shutil.copy(sys.argv[1], "stage/tiny")
info, abi = pathlib.Path("stage/tiny-1.0.dist-info"), f"cp3{sys.version_info.minor}"
info.mkdir(exist_ok=True)
(info / "METADATA").write_text("Metadata-Version: 2.1\\nName: tiny\\nVersion: 1.0\\n")
platform = sysconfig.get_platform().replace("-", "_")
(info / "WHEEL").write_text(f"Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\nTag: {abi}-{abi}-{platform}\\n")
pathlib.Path("wheel").mkdir(exist_ok=True)
subprocess.run([sys.executable, "-m", "wheel", "pack", "stage", "-d", "wheel"], check=True)
"""
_TABLE = """\
preset = "bindings"
build-requires = ["wheel"]
defines = { CORE_BUILD = "{core-build}" }
cmake-wheel = { core-preset = "core", target = "wheel", component = "python_wheels", path = "tools/*.whl" }
"""


def cmake_only(root, table, presets):
    """A project with no PEP 517 build. `presets` says for each whether it builds the bindings."""
    listed = [{"name": name, "cacheVariables": {"ENABLE_PYTHON": python}} for name, python in presets.items()]
    files = {
        "CMakeLists.txt": _CMAKE,
        "pack.py": _PACK,
        "CMakePresets.json": json.dumps({"version": 6, "configurePresets": listed}),
    }
    return Project.tiny(root, files=files).write({"pyproject.toml": table})


def openvino_shaped(root):
    table = f'[tool.wheelyard]\npythons = ["3.12", "3.13"]\n{CPU}{_TABLE}{UNITTEST}'
    return cmake_only(root, table, {"core": False, "bindings": True})


def _for_table(root, table):
    """A project that has what a recipe's table names."""
    names = dict.fromkeys(re.findall(r'(?:preset = "|wheelyard\.native\.)([\w-]+)', table))
    if "cmake-wheel" in table:
        return cmake_only(root, table, {name: name != "core" for name in names})
    listed = json.dumps({"version": 6, "configurePresets": [{"name": name} for name in names]})
    return Project.tiny(root, files={"CMakePresets.json": listed}).write(
        {"pyproject.toml": f"{PYPROJECT}\n{table}"}
    )


def recipe(root, name, *swaps):
    """Return a project for a recipe of the manual. Each swap is a pattern in its table, and what replaces that."""
    table = RECIPES[name]
    for old, new in swaps:
        table, count = re.subn(old, new, table)
        assert count, old
    return _for_table(root, table)
