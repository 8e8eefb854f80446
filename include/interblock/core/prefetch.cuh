// A hint for memory that a block will need.
#pragma once

#include <interblock/platform/device.cuh>

namespace interblock {

/// One thread starts to bring so many `bytes` of global memory into L2, and waits for nothing. It reads nothing and
/// orders nothing. Bytes before the first multiple of 16 and after
/// the last are left out.
INTERBLOCK_DEVICE void prefetch(const void* start, unsigned bytes) {
  constexpr unsigned word = sizeof(detail::u128);
  const auto skipped = static_cast<unsigned>((word - reinterpret_cast<detail::usize>(start) % word) % word);
  if (bytes < skipped + word) return;
  detail::platform::prefetch(reinterpret_cast<const detail::u128*>(static_cast<const char*>(start) + skipped),
                             (bytes - skipped) / word);
}

}  // namespace interblock
