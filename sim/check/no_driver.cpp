// Takes the place of the driver's library. A program that reaches the driver would run its kernels unchecked.
#include <string>

namespace interblock::check {
[[noreturn]] void give_up(const std::string& reason);
}

// Any use of the driver starts with one of these.
// NOLINTBEGIN(readability-identifier-naming): the driver's names
extern "C" void cuInit() {
  interblock::check::give_up(
      "the program has a static CUDA runtime, or calls the driver itself or through a library such as cuBLAS; build it "
      "with -cudart shared");
}
extern "C" void cuDriverGetVersion() { cuInit(); }
extern "C" void cuGetProcAddress() { cuInit(); }
extern "C" void cuGetProcAddress_v2() { cuInit(); }
// NOLINTEND(readability-identifier-naming)
