# How a user's project reaches the simulator, whether interblock is installed or a subproject.

# interblock_add_simulation(NAME [UNCHECKED] source...)
# A program that runs on the simulator: under the race checker, unless it is UNCHECKED.
function(interblock_add_simulation name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "UNCHECKED" "" "")
  add_executable(${name})
  foreach(source IN LISTS arg_UNPARSED_ARGUMENTS)
    # A file has one language in a folder, and another target may want this one as CUDA. So a C++ file includes it.
    if(source MATCHES "\\.cu$")
      cmake_path(ABSOLUTE_PATH source NORMALIZE OUTPUT_VARIABLE path)
      cmake_path(GET path FILENAME file)
      string(MD5 folder "${path}")
      set(source "${CMAKE_CURRENT_BINARY_DIR}/interblock-sim/${folder}/${file}.cpp")
      file(CONFIGURE OUTPUT "${source}" CONTENT "#include \"@path@\"\n" @ONLY)
    endif()
    target_sources(${name} PRIVATE "${source}")
  endforeach()
  target_link_libraries(${name} PRIVATE interblock::$<IF:$<BOOL:${arg_UNCHECKED}>,sim,checker>)
endfunction()

# _interblock_lacks_simulator(REASON [GLOBAL])
# Stands in for the simulator's targets. They link a target that does not exist and whose name is the reason, so CMake
# prints it and stops, but only in a project that links one of them.
function(_interblock_lacks_simulator reason)
  foreach(target interblock::sim interblock::checker interblock::sim_cuda interblock::checker_cuda)
    add_library(${target} INTERFACE IMPORTED ${ARGN})
    target_link_libraries(${target} INTERFACE "interblock::sim is not available: ${reason}")
  endforeach()
endfunction()
