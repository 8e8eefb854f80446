find_package(GTest REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(INTERBLOCK_DATA "${PROJECT_SOURCE_DIR}/../shared/data" CACHE PATH "Real inputs; tests skip them if it is absent")

# add_run(NAME LABEL command... [ENVIRONMENT setting...]). A program that finds no GPU exits with 77.
function(add_run name label)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "ENVIRONMENT")
  add_test(NAME ${name} COMMAND ${arg_UNPARSED_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 ENVIRONMENT "${arg_ENVIRONMENT}")
endfunction()

# one_unit(NAME source...) joins sources into NAME.cu: the headers take longer to compile than any of the tests.
function(one_unit name)
  list(TRANSFORM ARGN REPLACE "(.+)" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\1\"  // NOLINT\n")
  string(JOIN "" includes ${ARGN})
  file(CONFIGURE OUTPUT "units/${name}.cu" CONTENT "${includes}")
  set(${name} "${CMAKE_CURRENT_BINARY_DIR}/units/${name}.cu" PARENT_SCOPE)
endfunction()

# These build for both the GPU and the simulator: as they are, and with chaos, traces and NDEBUG, which must change nothing.
one_unit(core_tests core_test.cu dataflow_test.cu export_test.cu fault_test.cu random_graph_test.cu warp_test.cu)
one_unit(order_tests order/cells_test.cu order/counters_test.cu order/mutexes_test.cu order/objects_test.cu
         order/passes_test.cu order/phases_test.cu order/prefix_test.cu order/snapshots_test.cu order/tickets_test.cu order/turns_test.cu
         order/blame_test.cu)
one_unit(resident_tests resident/barriers_test.cu resident/builds_test.cu resident/reductions_test.cu
         resident/refusals_test.cu resident/semaphores_test.cu)
one_unit(stream_tests streams/channels_test.cu streams/channel_faults_test.cu streams/host_channels_test.cu
         streams/streaming_test.cu streams/work_queue_test.cu)
one_unit(chip_tests chip/cluster_test.cu chip/chain_test.cu chip/bands_test.cu chip/chip_channels_test.cu chip/roles_test.cu)
one_unit(default_tests defaults/failures_test.cu defaults/groups_test.cu defaults/host_waits_test.cu defaults/misuse_test.cu
         defaults/slow_test.cu defaults/streams_test.cu support/no_traps.cu)
set(device_tests ${order_tests} ${default_tests} ${stream_tests} ${chip_tests} ${resident_tests} ${core_tests})

if(INTERBLOCK_DEVELOP STREQUAL "gpu")
  add_library(test_main OBJECT support/gpu.cpp)
  target_link_libraries(test_main PUBLIC interblock::interblock)
else()
  add_library(test_main OBJECT support/sim.cpp)
  target_link_libraries(test_main PUBLIC interblock::sim)
endif()
target_include_directories(test_main PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(test_main PUBLIC GTest::gtest nlohmann_json::nlohmann_json)

interblock_program(device-tests SOURCES ${device_tests} LIBRARIES test_main CHECKED)
interblock_program(chaos-tests SOURCES ${device_tests} LIBRARIES test_main CHECKED)
target_compile_definitions(chaos-tests PRIVATE INTERBLOCK_CHAOS=1 INTERBLOCK_TRACE NDEBUG)
# On the simulator they take longer to compile than to run, though the mutation run repeats the first.
target_compile_options(device-tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Og>)
target_compile_options(chaos-tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
add_run(chaos chaos chaos-tests)
add_run(examples examples Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/examples_test.py"
        ENVIRONMENT "BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "DATA=${INTERBLOCK_DATA}")

if(INTERBLOCK_DEVELOP STREQUAL "gpu")
  set_target_properties(chaos-tests PROPERTIES EXCLUDE_FROM_ALL ON)  # ./dev test builds it where it can run
  add_run(device device device-tests)
  add_run(no-gpu device device-tests --gtest_filter=NoGpu.* ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
  add_run(device-in-8-sms device device-tests ENVIRONMENT INTERBLOCK_TEST_SMS=8)
  add_run(chaos-in-8-sms chaos chaos-tests ENVIRONMENT INTERBLOCK_TEST_SMS=8)
  interblock_program(unoptimised-tests SOURCES resident/builds_test.cu LIBRARIES test_main)
  target_compile_options(unoptimised-tests PRIVATE -G)
  add_run(unoptimised device unoptimised-tests)
  add_run(probe examples Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/probe_test.py" $<TARGET_FILE:interblock-probe>)

  one_unit(sm_75_tests chip/without_clusters_test.cu chip/roles_test.cu chip/chip_channels_test.cu)
  interblock_program(sm-75-tests SOURCES ${sm_75_tests} LIBRARIES test_main)
  set_target_properties(sm-75-tests PROPERTIES CUDA_ARCHITECTURES 75-virtual EXCLUDE_FROM_ALL ON)
  add_run(sm-75 device sm-75-tests --gtest_filter=-ClusterChannel.*:NoAlarm.*)
  set_tests_properties(device chaos examples unoptimised device-in-8-sms chaos-in-8-sms probe sm-75 PROPERTIES RESOURCE_LOCK gpu)

  # Left out: tests that trap, that depend on the wait limit, or that need two kernels to run at once; and from
  # racecheck those that it cannot follow, as docs/clusters.md says, and one whose order of events it upsets.
  set(racecheck_cannot ":*WithoutBarriers:*WarpsThatReturned*:Chain.BlocksMayLeaveEarly:Bands.Pay*:Bands.GiveUp*:*ThatStoodStill*")
  interblock_program(small-tests SOURCES ${device_tests} LIBRARIES test_main)
  set_target_properties(small-tests PROPERTIES EXCLUDE_FROM_ALL ON)
  target_compile_definitions(small-tests PRIVATE INTERBLOCK_SMALL_TESTS)
  add_custom_target(sanitize)
  foreach(tool memcheck racecheck synccheck)
    add_custom_command(TARGET sanitize POST_BUILD VERBATIM
      COMMAND compute-sanitizer --tool ${tool} --report-api-errors no --error-exitcode 1 $<TARGET_FILE:small-tests>
              --gtest_filter=-*DeathTest*:NoAlarm*:*NeverEnds:*TwoStreamsOnOne*:OpenHostChannel*${${tool}_cannot} --gtest_brief=1)
  endforeach()
  add_dependencies(sanitize small-tests)
else()
  one_unit(host_tests plan_test.cu simulator_test.cu loops_test.cu)
  one_unit(checker_tests checker_test.cu docs_test.cu gallery/ordering_test.cu gallery/progress_test.cu
           chip/checker_test.cu chip/docs_test.cu chip/without_clusters_test.cu defaults/simulator_test.cu loops_test.cu stream_order_test.cu)
  interblock_program(host-tests SOURCES ${host_tests} LIBRARIES test_main)
  interblock_program(checker-tests SOURCES ${checker_tests} LIBRARIES test_main CHECKED)
  add_subdirectory(sim)
  add_run(host host host-tests)
  add_run(docs host Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/docs_test.py")
  add_run(page host Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/page_test.py" "${PROJECT_SOURCE_DIR}/.deps/python/bin/python")
  add_run(ptx host Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/compile/ptx_test.py" "${CUDAToolkit_NVCC_EXECUTABLE}"
          "${PROJECT_SOURCE_DIR}")
  add_run(layers host Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/compile/layers_test.py")
  file(GLOB sim_include_flags "${PROJECT_SOURCE_DIR}/sim/*/include")
  list(TRANSFORM sim_include_flags PREPEND -I)
  add_run(refusals host Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/compile/refusals_test.py" "${CMAKE_CXX_COMPILER}"
          "-I${PROJECT_SOURCE_DIR}/include" ${sim_include_flags} "-I${INTERBLOCK_LIBCUDACXX_DIR}"
          "-I${CUDAToolkit_TARGET_DIR}/include")
  add_run(checker checker checker-tests --gtest_filter=-Gallery.*)
  add_run(gallery gallery checker-tests --gtest_filter=Gallery.*)
  add_run(package package Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/package/package_test.py" "${PROJECT_BINARY_DIR}"
          "${CMAKE_COMMAND}" "${CUDAToolkit_NVCC_EXECUTABLE}")

  # The run of `device` also tells the mutation run which tests execute each fence.
  set(survey $<TARGET_FILE:device-tests> "${CMAKE_CURRENT_BINARY_DIR}/fences.json")
  add_run(device device Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/survey.py" ${survey})
  add_run(mutation mutation Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/mutation.py" ${survey}
          "${PROJECT_SOURCE_DIR}/include")
  set_tests_properties(device PROPERTIES FIXTURES_SETUP survey)
  set_tests_properties(mutation PROPERTIES FIXTURES_REQUIRED survey)
  set_tests_properties(package device chaos examples PROPERTIES COST 100)  # the longest, so they start first
endif()
