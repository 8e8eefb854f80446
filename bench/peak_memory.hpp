#pragma once

#include <malloc.h>

#include <fstream>
#include <string>

namespace bench {

/// The most memory that the process has held since this was made, beyond what it held then.
class peak_memory {
 public:
  peak_memory() {
    malloc_trim(0);
    std::ofstream{"/proc/self/clear_refs"} << "5";  // resets the high-water mark
    before_ = high_water();
  }

  [[nodiscard]] double bytes() const { return high_water() - before_; }

 private:
  static double high_water() {
    std::ifstream status{"/proc/self/status"};
    double kilobytes = 0;
    for (std::string field; status >> field && field != "VmHWM:";) {
    }
    status >> kilobytes;
    return 1024 * kilobytes;
  }

  double before_;
};

}  // namespace bench
