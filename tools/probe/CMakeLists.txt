find_package(nlohmann_json REQUIRED CONFIG)
find_package(tinyxml2 REQUIRED CONFIG)

interblock_program(interblock-probe SOURCES hand_offs.cu caches.cu scheduling.cu output.cpp main.cpp
                   LIBRARIES example_arguments nlohmann_json::nlohmann_json tinyxml2::tinyxml2)
target_compile_options(interblock-probe PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
