# interblock::toolkit shows a host compiler the headers of the CUDA toolkit, which nvcc finds by itself. The installed
# package defines it anew from the user's toolkit, so that it holds no path of the machine that built it.

# From CUDA 13 on, libcu++ lies in a folder of its own.
find_path(INTERBLOCK_LIBCUDACXX_DIR cuda/std/span PATHS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES cccl
          NO_DEFAULT_PATH NO_CACHE REQUIRED)
add_library(interblock::toolkit INTERFACE IMPORTED)
target_include_directories(interblock::toolkit INTERFACE
  "$<$<NOT:$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>>:${CUDAToolkit_INCLUDE_DIRS};${INTERBLOCK_LIBCUDACXX_DIR}>")
