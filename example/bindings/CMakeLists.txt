find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core module.cpp)
target_link_libraries(_core PRIVATE tinyinfer)
set_target_properties(_core PROPERTIES INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")

install(TARGETS _core tinyinfer
  LIBRARY DESTINATION tinyinfer COMPONENT python
  RUNTIME DESTINATION tinyinfer COMPONENT python
  ARCHIVE DESTINATION lib COMPONENT development)
