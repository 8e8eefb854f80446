cmake_minimum_required(VERSION 3.25)
project(interblock VERSION 0.0.0 DESCRIPTION "Communication between CUDA thread blocks" LANGUAGES CXX)

option(INTERBLOCK_BUILD_SIM "Provide interblock::sim and interblock::checker (needs Boost.Context)" OFF)
set(INTERBLOCK_DEVELOP "" CACHE STRING "Build the project's own programs for: gpu, sim, or nothing if empty")

find_package(CUDAToolkit 12.8 REQUIRED)

add_library(interblock INTERFACE)
add_library(interblock::interblock ALIAS interblock)
target_include_directories(interblock INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_compile_features(interblock INTERFACE cxx_std_17 $<$<BOOL:${CMAKE_CUDA_COMPILER}>:cuda_std_17>)

# nvcc finds these by itself; a host compiler does not. From CUDA 13 on, libcu++ lies in a folder of its own.
find_path(INTERBLOCK_LIBCUDACXX_DIR cuda/std/span PATHS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES cccl
          NO_DEFAULT_PATH REQUIRED)
target_include_directories(interblock SYSTEM INTERFACE
                           "$<$<COMPILE_LANGUAGE:CXX>:${CUDAToolkit_INCLUDE_DIRS};${INTERBLOCK_LIBCUDACXX_DIR}>")

if(INTERBLOCK_DEVELOP)
  include(cmake/develop.cmake)
endif()
if(INTERBLOCK_BUILD_SIM OR INTERBLOCK_DEVELOP STREQUAL "sim")
  add_subdirectory(sim)
endif()
if(INTERBLOCK_DEVELOP)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
if(INTERBLOCK_DEVELOP STREQUAL "gpu")
  add_subdirectory(tools/probe)
endif()
