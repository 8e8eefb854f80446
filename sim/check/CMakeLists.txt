# The command interblock-check, and what it puts into a program. Those libraries lie in a folder of their own, since some
# have the names of CUDA's. The folder is also the Python package, and in a wheel it has the command too.
set(folder lib/interblock_check)

add_library(interblock_ptx OBJECT)
file(GLOB_RECURSE ptx_sources CONFIGURE_DEPENDS ../ptx/*.cpp)
target_sources(interblock_ptx PRIVATE ${ptx_sources})
target_link_libraries(interblock_ptx PUBLIC interblock::sim_engine Boost::headers)
target_compile_options(interblock_ptx PRIVATE -O2 -ffp-contract=off -frounding-math -fno-semantic-interposition)
set_target_properties(interblock_ptx PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON)

# Each call of the runtime that is not implemented stops the program with its name, unless it is only a hint.
set(hints cudaDeviceSetCacheConfig cudaDeviceSetLimit cudaDeviceSetSharedMemConfig cudaFuncSetCacheConfig cudaFuncSetSharedMemConfig
          cudaGraphUpload cudaMemAdvise cudaMemPrefetchAsync cudaProfilerStart cudaProfilerStop cudaSetDeviceFlags cudaStreamAttachMemAsync)
find_file(runtime_header cuda_runtime_api.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE REQUIRED)
file(READ "${runtime_header}" declarations)
string(REGEX MATCHALL "CUDARTAPI cuda[A-Za-z0-9_]+" names "${declarations}")
list(TRANSFORM names REPLACE "CUDARTAPI " "")
list(FILTER names EXCLUDE REGEX "_(v[0-9]|ptsz|ptds)")
list(REMOVE_DUPLICATES names)
set(refused ${names})
list(REMOVE_ITEM refused ${hints})
list(TRANSFORM refused REPLACE ".+" "REFUSED(\\0)")
list(TRANSFORM hints REPLACE ".+" "HINT(\\0)")
string(JOIN "\n" calls ${refused} ${hints})
configure_file(other_calls.cpp.in other_calls.cpp @ONLY)

# A linker script gives the calls their other names: for a default stream of each thread, and in CUDA 12.
set(aliases "cudaEventElapsedTime_v2 = cudaEventElapsedTime;\n")
foreach(name IN LISTS names ITEMS __cudaLaunchKernel)
  string(APPEND aliases "${name}_ptsz = ${name}; ${name}_ptds = ${name};\n")
endforeach()
file(CONFIGURE OUTPUT aliases.ld CONTENT "${aliases}")

add_library(interblock_check SHARED embedding.cpp fatbin.cpp launches.cpp registry.cpp runtime_calls.cpp session.cpp
            device_properties.cpp "${CMAKE_CURRENT_BINARY_DIR}/other_calls.cpp")
set_source_files_properties(device_properties.cpp "${CMAKE_CURRENT_BINARY_DIR}/other_calls.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(interblock_check PRIVATE -Og)
target_link_libraries(interblock_check PRIVATE interblock_ptx "$<LINK_LIBRARY:WHOLE_ARCHIVE,interblock::sim_cuda>"
                      nlohmann_json::nlohmann_json "${INTERBLOCK_ZSTD}" "${INTERBLOCK_LZ4}")
target_link_options(interblock_check PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/aliases.ld"
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" LINKER:--no-undefined
                    LINKER:-Bsymbolic)  # Python may have loaded the real runtime too
set_target_properties(interblock_check PROPERTIES OUTPUT_NAME interblock-check UNITY_BUILD ON)

add_library(interblock_check_driver SHARED no_driver.cpp)
set_target_properties(interblock_check_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
set(libraries interblock_check interblock_check_driver)

# These two are empty. They only have the name and the symbols' version that a program asks for.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(version 12 13)
  file(CONFIGURE OUTPUT ${version}.map CONTENT "libcudart.so.${version} {};\n")
  add_library(interblock_check_${version} SHARED "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
  target_link_options(interblock_check_${version} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${version}.map")
  set_target_properties(interblock_check_${version} PROPERTIES OUTPUT_NAME cudart SUFFIX .so.${version})
  list(APPEND libraries interblock_check_${version})
endforeach()
set_target_properties(${libraries} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")

add_executable(interblock-check command/main.cpp command/run.cpp)
target_compile_definitions(interblock-check PRIVATE "INTERBLOCK_CHECK_FOLDER=\"$<IF:$<BOOL:${SKBUILD}>,.,../${folder}>\"")
target_compile_features(interblock-check PRIVATE cxx_std_17)
target_compile_options(interblock-check PRIVATE -O0)
target_link_libraries(interblock-check PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(interblock-check PROPERTIES UNITY_BUILD ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(interblock-check ${libraries})

set(package "${CMAKE_CURRENT_SOURCE_DIR}/../../python/interblock_check")
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${package}" "${package}/*.py")
foreach(script IN LISTS scripts)
  configure_file("${package}/${script}" "${PROJECT_BINARY_DIR}/${folder}/${script}" COPYONLY)
endforeach()

install(TARGETS interblock-check DESTINATION bin COMPONENT check)
install(TARGETS ${libraries} DESTINATION ${folder} COMPONENT check)
install(DIRECTORY "${package}/" DESTINATION ${folder} COMPONENT check FILES_MATCHING PATTERN "*.py" PATTERN __pycache__ EXCLUDE)
