# The parts of the simulator on their own. Each program links only the part that it tests, and the parts below.
add_executable(memory-model-tests memory_model_test.cpp)
target_link_libraries(memory-model-tests PRIVATE interblock::sim_model GTest::gtest_main)
add_run(memory-model host memory-model-tests)

add_executable(plain-cuda-tests plain_cuda_test.cpp)
target_link_libraries(plain-cuda-tests PRIVATE interblock::checker_cuda GTest::gtest_main)
add_run(plain-cuda checker plain-cuda-tests)

# They take longer to compile than to run.
target_compile_options(memory-model-tests PRIVATE -O0)
target_compile_options(plain-cuda-tests PRIVATE -O0)

add_run(sim-layers host Python3::Interpreter "${PROJECT_SOURCE_DIR}/tests/compile/sim_layers_test.py")
