#include "modules.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the ELF TLS ABI's name
extern "C" void* __tls_get_addr(const std::size_t* module_and_offset);

namespace interblock::sim::detail {
namespace {

span segment(const dl_phdr_info& image, const ElfW(Phdr) & part) {
  return {reinterpret_cast<char*>(image.dlpi_addr + part.p_vaddr), part.p_memsz};  // NOLINT(performance-no-int-to-ptr)
}

module describe(const dl_phdr_info& image) {
  module found{
      *image.dlpi_name != 0 ? image.dlpi_name : "/proc/" + std::to_string(getpid()) + "/exe", image.dlpi_addr, {}, {}};
  char* constants_end = nullptr;
  for (const auto* part = image.dlpi_phdr; part != image.dlpi_phdr + image.dlpi_phnum; ++part) {
    const span bytes = segment(image, *part);
    if (part->p_type == PT_TLS) {
      // In a library that was loaded late, __tls_get_addr also allocates the storage.
      const std::size_t start[] = {image.dlpi_tls_modid, 0};
      found.thread_storage = {static_cast<char*>(__tls_get_addr(start)), bytes.bytes};
    }
    if (part->p_type == PT_LOAD && (part->p_flags & PF_W) != 0) found.variables = bytes;
    if (part->p_type == PT_GNU_RELRO) constants_end = bytes.start + bytes.bytes;
  }
  if (found.variables.holds(constants_end)) {
    found.variables = {constants_end, found.variables.bytes - (constants_end - found.variables.start)};
  }
  return found;
}

}  // namespace

module module_of(const void* code) {
  struct search {
    const void* code;
    dl_phdr_info image;
  } wanted{code, {}};
  const int hit = dl_iterate_phdr(
      [](dl_phdr_info* image, std::size_t /*size*/, void* data) {
        auto& state = *static_cast<search*>(data);
        state.image = *image;
        return static_cast<int>(std::any_of(image->dlpi_phdr, image->dlpi_phdr + image->dlpi_phnum, [&](auto& part) {
          return part.p_type == PT_LOAD && segment(*image, part).holds(state.code);
        }));
      },
      &wanted);
  return hit != 0 ? describe(wanted.image) : module{};
}

}  // namespace interblock::sim::detail
