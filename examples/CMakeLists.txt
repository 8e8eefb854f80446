find_package(CLI11 REQUIRED CONFIG)
find_package(ZLIB REQUIRED)
find_library(EDLIB_LIBRARY NAMES libedlib.a edlib REQUIRED)
find_path(KSEQ_INCLUDE_DIR htslib/kseq.h REQUIRED)
find_path(STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb REQUIRED)
find_path(FAST_MATRIX_MARKET_INCLUDE_DIR fast_matrix_market/fast_matrix_market.hpp
          PATHS "${PROJECT_SOURCE_DIR}/.deps/fast_matrix_market/include" REQUIRED)

# The plumbing is host code, and compiles much faster apart from the kernels.
add_library(example_arguments STATIC common/arguments.cpp)
target_link_libraries(example_arguments PRIVATE CLI11::CLI11)
target_compile_options(example_arguments PRIVATE -O0)

add_library(example_fasta STATIC edit_distance/fasta.cpp)
target_include_directories(example_fasta SYSTEM PRIVATE "${KSEQ_INCLUDE_DIR}")
target_link_libraries(example_fasta PRIVATE ZLIB::ZLIB)

add_library(example_matrices STATIC common/matrix.cpp triangular_solve/equations.cpp triangular_solve/partition.cpp
            triangular_solve/schedule.cpp)
target_include_directories(example_matrices PRIVATE .)
target_include_directories(example_matrices SYSTEM PRIVATE "${FAST_MATRIX_MARKET_INCLUDE_DIR}")

add_library(example_picture STATIC heat/picture.cpp)
target_include_directories(example_picture SYSTEM PRIVATE "${STB_INCLUDE_DIR}")
target_compile_options(example_picture PRIVATE -O0)

interblock_program(first_hand_off SOURCES first_hand_off.cu CHECKED)
interblock_program(first_graph SOURCES first_graph.cu)
foreach(guide values counters barriers channels task_graphs steps message_graphs streaming work_queue roles clusters debugging)
  interblock_program(guide_${guide} SOURCES guides/${guide}.cu CHECKED)
  list(APPEND guides guide_${guide})
endforeach()
interblock_program(hierarchy SOURCES hierarchy.cu LIBRARIES example_arguments)
interblock_program(hierarchy_traced SOURCES hierarchy.cu LIBRARIES example_arguments)
target_compile_definitions(hierarchy_traced PRIVATE INTERBLOCK_TRACE)
interblock_program(cholesky SOURCES cholesky/main.cu LIBRARIES example_arguments example_matrices)
interblock_program(edit_distance SOURCES edit_distance/main.cu LIBRARIES example_arguments example_fasta ${EDLIB_LIBRARY})
interblock_program(chain SOURCES chain.cu LIBRARIES example_arguments)
interblock_program(scan SOURCES scan/main.cu LIBRARIES example_arguments CHECKED)
interblock_program(compact SOURCES compact/main.cu LIBRARIES example_arguments CHECKED)
interblock_program(split_k SOURCES split_k.cu LIBRARIES example_arguments CHECKED)
interblock_program(triangular_solve SOURCES triangular_solve/main.cu LIBRARIES example_arguments example_matrices CHECKED)
interblock_program(conjugate_gradient SOURCES conjugate_gradient/main.cu LIBRARIES example_arguments example_matrices CHECKED)
interblock_program(top_k SOURCES top_k/main.cu LIBRARIES example_arguments CHECKED)
interblock_program(busy_gpu SOURCES busy_gpu.cu LIBRARIES example_arguments CHECKED)
interblock_program(heat SOURCES heat/main.cu LIBRARIES example_arguments example_picture CHECKED)
interblock_program(bfs SOURCES bfs/main.cu LIBRARIES example_arguments example_matrices CHECKED)
interblock_program(on_chip SOURCES on_chip/main.cu LIBRARIES example_arguments CHECKED)
interblock_program(matmul_roles SOURCES matmul_roles/main.cu
                   LIBRARIES example_arguments $<$<STREQUAL:${INTERBLOCK_DEVELOP},gpu>:CUDA::cublas>)
interblock_program(server SOURCES server.cu LIBRARIES example_arguments CHECKED)
interblock_program(questions SOURCES questions/main.cu LIBRARIES example_arguments CHECKED)

# On the simulator these take far longer to optimise than to run.
foreach(program ${guides} first_hand_off first_graph hierarchy_traced chain split_k top_k busy_gpu server questions)
  target_compile_options(${program} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
endforeach()
