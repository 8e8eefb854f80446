# Settings for the project's own programs. One source tree is built twice: for the GPU, and for the simulator.
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Werror;-Wno-unknown-pragmas>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Wall,-Wextra>")

if(INTERBLOCK_DEVELOP STREQUAL "gpu")
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
elseif(NOT INTERBLOCK_DEVELOP STREQUAL "sim")
  message(FATAL_ERROR "INTERBLOCK_DEVELOP is \"${INTERBLOCK_DEVELOP}\", but it must be gpu, sim or empty")
endif()

# interblock_program(NAME SOURCES file... [LIBRARIES target...] [CHECKED])
# CHECKED puts a program for the simulator under the race checker.
function(interblock_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "CHECKED" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/examples")
  if(INTERBLOCK_DEVELOP STREQUAL "gpu")
    target_link_libraries(${name} PRIVATE interblock::interblock ${arg_LIBRARIES})
  else()
    set_source_files_properties(${arg_SOURCES} PROPERTIES LANGUAGE CXX)
    target_link_libraries(${name} PRIVATE interblock::$<IF:$<BOOL:${arg_CHECKED}>,checker,sim> ${arg_LIBRARIES})
  endif()
endfunction()
