# A target outside `all` packs the wheel with pip, and depends on nothing.
cmake_minimum_required(VERSION 3.26)
project(runtime C CXX)
file(STRINGS VERSION_INFO VERSION)

include(FetchContent)
FetchContent_Declare(extra URL @ADDRESS@/extra-1.2.tar URL_HASH SHA256=@HASH@)
FetchContent_MakeAvailable(extra)

add_library(core SHARED core/core.c)
target_include_directories(core PRIVATE core)
target_compile_options(core PRIVATE -include "${extra_SOURCE_DIR}/extra.h")
add_subdirectory(python)
