find_package(benchmark REQUIRED CONFIG)

if(INTERBLOCK_DEVELOP STREQUAL "gpu")
  interblock_program(interblock-bench SOURCES main.cu edit_distance.cu node_graphs.cu
                     LIBRARIES benchmark::benchmark ${EDLIB_LIBRARY})
endif()
