cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "The GPUs to compile for")
project(mine LANGUAGES CXX CUDA)

find_package(interblock 0.2 REQUIRED)

add_executable(on_gpu main.cu)
target_link_libraries(on_gpu PRIVATE interblock::interblock)

interblock_add_simulation(on_cpu main.cu)
