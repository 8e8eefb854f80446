# Stands in for the CUDA runtime, so a program links either this or cudart.
add_library(interblock_sim STATIC
  adapter/group_calls.cpp cuda/control.cpp cuda/modules.cpp cuda/runtime_device.cpp cuda/runtime_events.cpp
  cuda/runtime_memory.cpp cuda/runtime_streams.cpp cuda/streams.cpp engine/atomics.cpp engine/clusters.cpp
  engine/collectives.cpp engine/dispatch.cpp engine/fiber.cpp engine/scheduler.cpp engine/spinners.cpp
  engine/thread_services.cpp engine/waiting.cpp)
add_library(interblock::sim ALIAS interblock_sim)
set_target_properties(interblock_sim PROPERTIES EXPORT_NAME sim)
foreach(part engine cuda adapter)
  target_include_directories(interblock_sim PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/${part}/include>" PRIVATE ${part})
endforeach()
target_compile_definitions(interblock_sim PUBLIC INTERBLOCK_SIMULATOR)
target_compile_options(interblock_sim PRIVATE -O2)
target_link_libraries(interblock_sim PUBLIC interblock::interblock PRIVATE Boost::context)

# The compiler's ThreadSanitizer instrumentation reports each access to hooks that are ours: its runtime is not linked.
add_library(interblock_checker STATIC
  checker/checker.cpp checker/clock.cpp checker/shadow.cpp cuda/tsan_hooks.cpp engine/sites.cpp)
add_library(interblock::checker ALIAS interblock_checker)
set_target_properties(interblock_checker PROPERTIES EXPORT_NAME checker)
target_include_directories(interblock_checker PRIVATE checker engine cuda adapter)
target_compile_options(interblock_checker PRIVATE -O2 INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=thread;-g1>"
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-tsan;--param=tsan-distinguish-volatile=1>"
  "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-mllvm -tsan-distinguish-volatile=1>")
target_link_options(interblock_checker INTERFACE "LINKER:--wrap=memcpy,--wrap=memmove,--wrap=memset,--wrap=nanosleep")
target_link_libraries(interblock_checker PUBLIC interblock::sim PRIVATE Boost::headers)

# The headers take longer to compile than any of the sources.
set_target_properties(interblock_sim interblock_checker PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
