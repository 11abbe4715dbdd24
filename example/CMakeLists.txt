cmake_minimum_required(VERSION 3.21...4.0)
project(tinyinfer VERSION 0.1.0 LANGUAGES CXX)

option(TINYINFER_CUDA "Add the CUDA kernel" OFF)
option(TINYINFER_TENSORRT "Link TensorRT" OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
# Windows finds a DLL beside the program that needs it.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")

add_subdirectory(core)

if(SKBUILD)
  add_subdirectory(bindings)
else()
  enable_testing()
  add_subdirectory(core/tests)
  install(TARGETS tinyinfer)
  install(FILES core/include/tinyinfer.h TYPE INCLUDE)
endif()
