find_package(benchmark REQUIRED CONFIG)

if(INTERBLOCK_DEVELOP STREQUAL "gpu")
  interblock_program(interblock-bench SOURCES main.cu
                     LIBRARIES benchmark::benchmark CUDA::cusolver CUDA::cusparse example_matrices ${EDLIB_LIBRARY})
  find_path(INTERBLOCK_BENCH_CCCL cub/cub.cuh PATHS "${PROJECT_SOURCE_DIR}/.deps/cccl/nvidia/cu13/include/cccl"
            NO_DEFAULT_PATH REQUIRED DOC "The CCCL of the benchmark's peers")
  target_include_directories(interblock-bench BEFORE PRIVATE "${INTERBLOCK_BENCH_CCCL}")
else()
  interblock_program(interblock-plan-bench SOURCES planning.cpp LIBRARIES benchmark::benchmark)
  interblock_program(interblock-scale-model SOURCES scale_model.cu)
  target_compile_options(interblock-scale-model PRIVATE -O1)
  interblock_program(interblock-checker-bench SOURCES checked_chain.cu LIBRARIES benchmark::benchmark CHECKED)
endif()
