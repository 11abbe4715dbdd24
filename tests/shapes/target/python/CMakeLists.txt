find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
Python_add_library(_tiny MODULE ../module.c WITH_SOABI)
target_link_libraries(_tiny PRIVATE core)
target_link_directories(_tiny PRIVATE "${PROJECT_SOURCE_DIR}/core")
set_target_properties(_tiny PROPERTIES BUILD_RPATH "$ORIGIN")

set(STAGE "${CMAKE_BINARY_DIR}/wheel")
configure_file(setup.py.in "${STAGE}/setup.py" @ONLY)
configure_file(__init__.py.in "${STAGE}/tiny/__init__.py" @ONLY)
add_custom_command(TARGET _tiny POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E copy $<TARGET_FILE:_tiny> $<TARGET_FILE:core> "${STAGE}/tiny")
add_custom_target(pack COMMAND "${PYTHON_EXECUTABLE}" -m pip wheel --no-deps . WORKING_DIRECTORY "${STAGE}")
