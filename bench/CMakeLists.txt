find_package(benchmark REQUIRED CONFIG)

if(INTERBLOCK_DEVELOP STREQUAL "gpu")
  interblock_program(interblock-bench
                     SOURCES main.cu barriers.cu chain.cu channels.cu clusters.cu conjugate_gradient.cu edit_distance.cu
                             node_graphs.cu queues.cu scans.cu solve.cu streams.cu
                     LIBRARIES benchmark::benchmark CUDA::cusparse example_matrices ${EDLIB_LIBRARY})
else()
  interblock_program(interblock-plan-bench SOURCES planning.cpp LIBRARIES benchmark::benchmark)
  interblock_program(interblock-checker-bench SOURCES checked_chain.cu LIBRARIES benchmark::benchmark CHECKED)
endif()
