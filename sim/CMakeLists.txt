find_package(Boost 1.69 REQUIRED COMPONENTS context CONFIG)

# Stands in for the CUDA runtime, so a program links either this or cudart.
add_library(interblock_sim STATIC
  src/atomics.cpp src/collectives.cpp src/control.cpp src/fiber.cpp src/modules.cpp src/runtime_device.cpp
  src/runtime_memory.cpp src/runtime_streams.cpp src/scheduler.cpp src/streams.cpp src/thread_services.cpp
  src/waiting.cpp)
add_library(interblock::sim ALIAS interblock_sim)
target_include_directories(interblock_sim PUBLIC include)
target_compile_definitions(interblock_sim PUBLIC INTERBLOCK_SIMULATOR)
target_compile_options(interblock_sim PRIVATE -O2)
target_link_libraries(interblock_sim PUBLIC interblock::interblock PRIVATE Boost::context)
