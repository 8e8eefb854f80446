find_package(benchmark REQUIRED CONFIG)

if(INTERBLOCK_DEVELOP STREQUAL "gpu")
  interblock_program(interblock-bench SOURCES main.cu
                     LIBRARIES benchmark::benchmark CUDA::cusolver CUDA::cusparse example_matrices ${EDLIB_LIBRARY})
  # Unoptimised, a kernel that calls through a pointer gets the shared memory of the whole unit, which is too much.
  if(INTERBLOCK_QUICK)
    set_target_properties(interblock-bench PROPERTIES CUDA_ARCHITECTURES 90-virtual)
  endif()
else()
  interblock_program(interblock-plan-bench SOURCES planning.cpp LIBRARIES benchmark::benchmark)
  interblock_program(interblock-checker-bench SOURCES checked_chain.cu LIBRARIES benchmark::benchmark CHECKED)
endif()
