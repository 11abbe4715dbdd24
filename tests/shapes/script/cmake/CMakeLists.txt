# CMake stages a package in the build tree, and setup.py packs it from there. There are no presets.
cmake_minimum_required(VERSION 3.21...4.0)
project(runtime C)
option(runtime_ENABLE_PYTHON "Build the bindings" OFF)

add_library(core SHARED ../core/core.c)
set_target_properties(core PROPERTIES VERSION 1.0 SOVERSION 1)
target_compile_definitions(core PRIVATE EXTRA=0)
target_include_directories(core PRIVATE ../core)

if(runtime_ENABLE_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  Python_add_library(_tiny MODULE ../module.c WITH_SOABI)
  target_link_libraries(_tiny PRIVATE core)
  set_target_properties(_tiny PROPERTIES LIBRARY_OUTPUT_DIRECTORY tiny)
  file(COPY ../tiny DESTINATION .)
endif()
