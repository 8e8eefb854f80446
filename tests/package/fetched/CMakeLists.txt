cmake_minimum_required(VERSION 3.25)
project(mine LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(interblock GIT_REPOSITORY "${INTERBLOCK_URL}" GIT_TAG "${INTERBLOCK_TAG}")
FetchContent_MakeAvailable(interblock)

enable_language(CUDA)
add_executable(on_gpu main.cu)
target_link_libraries(on_gpu PRIVATE interblock::interblock)

interblock_add_simulation(on_cpu main.cu)
