find_package(GTest REQUIRED CONFIG)

# Sources that build for both the GPU and the simulator.
set(device_tests cells_test.cu core_test.cu dataflow_test.cu fault_test.cu random_graph_test.cu)

if(INTERBLOCK_DEVELOP STREQUAL "gpu")
  add_library(test_main OBJECT support/gpu.cpp)
  target_include_directories(test_main PRIVATE "${PROJECT_SOURCE_DIR}/examples")
  target_link_libraries(test_main PUBLIC interblock::interblock GTest::gtest)
  interblock_program(device-tests SOURCES ${device_tests} LIBRARIES test_main)
else()
  interblock_program(device-tests SOURCES ${device_tests} support/sim.cpp LIBRARIES GTest::gtest)
  interblock_program(plan-tests SOURCES plan_test.cpp LIBRARIES GTest::gtest_main)
endif()
