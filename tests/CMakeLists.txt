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
set(core_tests core_test.cu dataflow_test.cu export_test.cu fault_test.cu random_graph_test.cu warp_test.cu)
set(handoff_tests handoff/cells_test.cu handoff/chain_test.cu handoff/prefix_test.cu handoff/snapshots_test.cu
    objects/blame_test.cu objects/objects_test.cu objects/passes_test.cu objects/standalone_test.cu)
set(sync_tests sync/barriers_test.cu sync/builds_test.cu sync/counters_test.cu sync/mutexes_test.cu sync/phases_test.cu
    sync/reductions_test.cu sync/refusals_test.cu sync/semaphores_test.cu sync/tickets_test.cu sync/turns_test.cu)
set(channel_tests channel/channels_test.cu channel/channel_faults_test.cu channel/chip_channels_test.cu
    channel/host_channels_test.cu channel/send_async_test.cu channel/fill_async_test.cu placement/cluster_test.cu
    placement/roles_test.cu)
set(graph_tests graph/combined_test.cu graph/implicit_clusters_test.cu graph/streaming_test.cu queue/work_queue_test.cu)
set(default_tests defaults/failures_test.cu defaults/groups_test.cu defaults/host_waits_test.cu defaults/misuse_test.cu
    defaults/slow_test.cu defaults/streams_test.cu support/no_traps.cu)
set(data_tests data/random_test.cu data/launches_test.cu data/lost_thread_test.cu data/steps_test.cu data/bursts_test.cu
    data/docs_test.cu)
set(pe_tests pe/objects_test.cu pe/failures_test.cu pe/graph_test.cu pe/plan_test.cu)
# Fewer units take less work. But optimised for the GPU, each takes minutes, and a machine with a GPU has many cores.
if(INTERBLOCK_DEVELOP STREQUAL "gpu" AND NOT INTERBLOCK_QUICK)
  set(units data sync handoff default channel graph core)
else()
  set(units data sync default)
  list(APPEND data_tests ${graph_tests} ${core_tests})
  list(APPEND sync_tests ${handoff_tests})
  list(APPEND default_tests ${channel_tests})
endif()
foreach(unit IN LISTS units)
  one_unit(${unit}_tests ${${unit}_tests})
  list(APPEND device_tests ${${unit}_tests})
endforeach()
if(INTERBLOCK_DEVELOP STREQUAL "sim")
  one_unit(pe_tests ${pe_tests} pe/checker_test.cu)
  list(APPEND device_tests ${pe_tests})
else()  # they are a program of their own, which a launcher starts
  one_unit(pe_tests ${pe_tests} support/nvshmem.cu)
endif()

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
if(NOT INTERBLOCK_QUICK)
  # Unoptimised on the simulator these take a third of the time, for sizes that `device` covers.
  add_run(chaos chaos chaos-tests --gtest_filter=-$<$<STREQUAL:${INTERBLOCK_DEVELOP},sim>:Dataflow.RefusesWhat*:*.HoldAtEverySize*>)
  if(INTERBLOCK_DEVELOP STREQUAL "gpu")  # more processes than cores may share the GPU
    set(INTERBLOCK_MPIRUN "env NVSHMEM_BOOTSTRAP=MPI mpirun --allow-run-as-root --oversubscribe -n"
        CACHE STRING "Starts a job of NVSHMEM, given the number of processes and a program")
  endif()
  add_run(examples examples Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/examples_test.py"
          ENVIRONMENT "BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "DATA=${INTERBLOCK_DATA}" "MPIRUN=${INTERBLOCK_MPIRUN}")
  add_run(decode examples Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/decode_test.py"
          ENVIRONMENT "DECODE=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/decode$<$<STREQUAL:${INTERBLOCK_DEVELOP},sim>:_checked>")
endif()

if(INTERBLOCK_DEVELOP STREQUAL "gpu")
  set_target_properties(chaos-tests PROPERTIES EXCLUDE_FROM_ALL ON)  # ./dev test builds it where it can run
  add_run(device device device-tests)
  add_run(no-gpu device device-tests --gtest_filter=NoGpu.* ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
  add_run(probe examples Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/probe_test.py" $<TARGET_FILE:interblock-probe>)
  interblock_program(unoptimised-tests SOURCES sync/builds_test.cu LIBRARIES test_main)
  target_compile_options(unoptimised-tests PRIVATE -G)
  if(INTERBLOCK_QUICK)
    target_compile_definitions(device-tests PRIVATE INTERBLOCK_SMALL_TESTS)  # tests/check runs it under interblock-check
    return()
  endif()

  add_run(device-in-8-sms device device-tests ENVIRONMENT INTERBLOCK_TEST_SMS=8)
  add_run(chaos-in-8-sms chaos chaos-tests ENVIRONMENT INTERBLOCK_TEST_SMS=8)
  add_run(unoptimised device unoptimised-tests)
  add_run(decode-transformers examples Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/decode_transformers_test.py"
          ENVIRONMENT "DECODE=$<TARGET_FILE:decode>")

  interblock_program(pe-tests SOURCES ${pe_tests} LIBRARIES GTest::gtest ON_PES)
  add_run(pes device Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/pe/processes_test.py" $<TARGET_FILE:pe-tests>
          ENVIRONMENT "MPIRUN=${INTERBLOCK_MPIRUN}")

  one_unit(sm_75_tests placement/without_clusters_test.cu placement/roles_test.cu channel/chip_channels_test.cu
           channel/send_async_test.cu channel/fill_async_test.cu)
  interblock_program(sm-75-tests SOURCES ${sm_75_tests} LIBRARIES test_main)
  set_target_properties(sm-75-tests PROPERTIES CUDA_ARCHITECTURES 75-virtual EXCLUDE_FROM_ALL ON)
  add_run(sm-75 device sm-75-tests --gtest_filter=-ClusterChannel.*:NoFalseReport.*)
  set_tests_properties(device chaos examples decode decode-transformers unoptimised device-in-8-sms chaos-in-8-sms pes probe sm-75
                       PROPERTIES RESOURCE_LOCK gpu)

  # Left out: tests that trap, that depend on the wait limit, or that need two kernels to run at once; and from
  # racecheck those that it cannot follow, as docs/guides/debugging.md says, and one whose order of events it upsets.
  set(racecheck_cannot ":*WithoutBarriers:*WarpsThatReturned*:Chain.BlocksMayLeaveEarly:ImplicitClusters.SendNothingTwice*:ImplicitClusters.GiveUp*:*ThatStoodStill*")
  string(APPEND racecheck_cannot ":Combined.*:BlockChannel.CarriesMessagesInOrder:ClusterChannel.MessagesMayStayUnread:FillAsync.Brings*")
  interblock_program(small-tests SOURCES ${device_tests} LIBRARIES test_main)
  set_target_properties(small-tests PROPERTIES EXCLUDE_FROM_ALL ON)
  target_compile_definitions(small-tests PRIVATE INTERBLOCK_SMALL_TESTS)
  add_custom_target(sanitize)
  foreach(tool memcheck racecheck synccheck)
    add_custom_command(TARGET sanitize POST_BUILD VERBATIM
      COMMAND compute-sanitizer --tool ${tool} --report-api-errors no --error-exitcode 1 $<TARGET_FILE:small-tests>
              --gtest_filter=-*DeathTest*:NoFalseReport*:*NeverEnds:*TwoStreamsOnOne*:OpenHostChannel*:*RunsLanesWhere*${${tool}_cannot} --gtest_brief=1)
  endforeach()
  add_dependencies(sanitize small-tests)
else()
  target_compile_definitions(chaos-tests PRIVATE INTERBLOCK_NO_FAST_PATHS)  # device-tests has them
  one_unit(host_tests plan_test.cu data/plans_test.cu simulator_test.cu loops_test.cu)
  one_unit(checker_tests checker_test.cu data/checker_test.cu docs_test.cu gallery/ordering_test.cu gallery/progress_test.cu
           placement/checker_test.cu placement/docs_test.cu objects/latch_test.cu placement/without_clusters_test.cu defaults/simulator_test.cu loops_test.cu stream_order_test.cu)
  interblock_program(host-tests SOURCES ${host_tests} LIBRARIES test_main)
  interblock_program(checker-tests SOURCES ${checker_tests} LIBRARIES test_main CHECKED)
  add_subdirectory(sim)
  add_run(host host host-tests)
  # Planning needs neither CUDA nor the simulator, so this program links nothing and sees only include/.
  add_executable(planning-alone compile/planning_alone.cpp)
  target_include_directories(planning-alone PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_compile_options(planning-alone PRIVATE -O0)
  add_run(planning-alone host planning-alone)
  add_run(docs host Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/docs_test.py")
  add_run(page host Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/page_test.py" "${PROJECT_SOURCE_DIR}/.deps/python/bin/python")
  add_run(ptx host Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/compile/ptx_test.py" "${CUDAToolkit_NVCC_EXECUTABLE}"
          "${PROJECT_SOURCE_DIR}")
  add_run(registers host Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/compile/registers_test.py"
          "${CUDAToolkit_NVCC_EXECUTABLE}" "${PROJECT_SOURCE_DIR}")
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
