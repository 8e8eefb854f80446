# Built by pip, through pyproject.toml. The module has no kernels: nvcc is here because it understands the headers.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 75-virtual)
project(interblock_python LANGUAGES CXX CUDA)

find_package(CUDAToolkit 13.0 REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind REQUIRED CONFIG)

nanobind_add_module(_native NOMINSIZE native/module.cu)
target_include_directories(_native PRIVATE ../include)
target_compile_features(_native PRIVATE cuda_std_17)

install(TARGETS _native LIBRARY DESTINATION interblock)
install(DIRECTORY ../include DESTINATION interblock)

option(INTERBLOCK_BUILD_CHECK "Build the checker, if its libraries are found" ON)
add_subdirectory(.. interblock)
if(TARGET interblock-check)
  # The same module once more, with the checker in place of CUDA's runtime.
  nanobind_add_module(checked_native NOMINSIZE $<TARGET_OBJECTS:_native>)
  target_link_libraries(checked_native PRIVATE interblock_check)
  set_target_properties(checked_native PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY checked
                                                  LINKER_LANGUAGE CXX INSTALL_RPATH $ORIGIN)
  add_dependencies(checked_native _native interblock-check)
  install(TARGETS checked_native interblock-check interblock_check interblock_check_driver interblock_check_12 interblock_check_13
          DESTINATION interblock_check)
endif()
