// NVIDIA does not document the format, and its one reader, cuobjdump, is not in every toolkit.
#include "fatbin.hpp"

#include <lz4.h>
#include <zstd.h>

#include <cstdint>
#include <cstring>
#include <stdexcept>

namespace interblock::check {
namespace {

struct wrapper_header {
  std::uint32_t magic;
  std::uint32_t version;
  const char* fatbin;
};

struct fatbin_header {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t bytes;
  std::uint64_t entry_bytes;
};

struct entry_header {
  static constexpr std::uint16_t for_ptx = 1;
  static constexpr std::uint64_t lz4 = 0x2000, zstd = 0x8000;

  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t bytes;
  std::uint64_t payload_bytes;
  std::uint32_t compressed_bytes;
  std::uint32_t other_fields[2];
  std::uint32_t architecture;
  std::uint64_t name;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t text_bytes;
};

template <class Header>
Header header_at(const void* at) {
  Header read{};
  std::memcpy(&read, at, sizeof read);
  return read;
}

std::string text_at(const char* at) {
  const auto entry = header_at<entry_header>(at);
  const char* payload = at + entry.bytes;
  if ((entry.flags & (entry_header::lz4 | entry_header::zstd)) == 0) return {payload, entry.payload_bytes};
  std::string text(entry.text_bytes, '\0');
  const std::size_t bytes = (entry.flags & entry_header::zstd) != 0
                                ? ZSTD_decompress(text.data(), text.size(), payload, entry.compressed_bytes)
                                : LZ4_decompress_safe(payload, text.data(), static_cast<int>(entry.compressed_bytes),
                                                      static_cast<int>(text.size()));
  if (bytes != text.size()) throw std::runtime_error("its PTX cannot be decompressed");
  return text;
}

}  // namespace

std::string ptx_of(const void* wrapper) {
  const char* const start = header_at<wrapper_header>(wrapper).fatbin;
  const auto all = header_at<fatbin_header>(start);
  if (all.magic != 0xBA55ED50) throw std::runtime_error("its fat binary has an unknown format");
  const char* best = nullptr;
  for (const char* at = start + all.bytes; at < start + all.bytes + all.entry_bytes;) {
    const auto entry = header_at<entry_header>(at);
    const bool is_newer = best == nullptr || entry.architecture > header_at<entry_header>(best).architecture;
    if (entry.kind == entry_header::for_ptx && entry.architecture <= 90 && is_newer) best = at;
    at += entry.bytes + entry.payload_bytes;
  }
  if (best == nullptr)
    throw std::runtime_error(
        "the program has no PTX of it for sm_75 to sm_90; build it with -arch=sm_90, and without -rdc");
  return text_at(best);
}

}  // namespace interblock::check
