#include "system_calls.hpp"

#include <cstdio>

#include "../../engine/allocations.hpp"
#include "../../engine/race_checker.hpp"
#include "../../engine/scheduler.hpp"
#include "../addresses.hpp"
#include "../reals.hpp"

namespace interblock::sim::ptx {
namespace {

std::string string_at(const frame& f, u64 address) {
  if (address == 0) return "(null)";
  std::string text;
  while (const char letter = *reach(f, space::generic, address++, 1, 1)) text += letter;
  return text;
}

/// The arguments lie side by side from `next` on, each aligned to its size. Returns how many there were.
u64 print(const frame& f, const std::string& format, u64 next) {
  u64 count = 0;
  const auto take = [&](u64 bytes) {
    u64 bits = 0;
    next = round_up(next, bytes) + bytes;
    std::memcpy(&bits, reach(f, space::generic, next - bytes, bytes, bytes), bytes);
    return ++count, bits;
  };
  for (std::size_t at = 0, end = 0; at < format.size(); at = end + 1) {
    end = format[at] == '%' ? format.find_first_not_of("#0- +.*123456789hlz", at + 1) : at;
    if (end == at || end == std::string::npos || format[end] == '%') {
      std::putchar(format[at]);
      if (end == std::string::npos) end = at;
      continue;
    }
    std::string field;
    for (const char letter : format.substr(at, end + 1 - at))
      field += letter == '*' ? std::to_string(static_cast<int>(take(4))) : std::string{letter};
    const auto is_among = [&](std::string_view letters) { return letters.find(format[end]) != std::string_view::npos; };
    if (is_among("aAeEfFgG")) {
      std::printf(field.c_str(), same_bits<double>(take(8)));
    } else if (is_among("s") && field.find('l') == std::string::npos) {
      std::printf(field.c_str(), string_at(f, take(8)).c_str());
    } else if (is_among("cdiouxXp")) {
      field.find_first_of("lzp") != std::string::npos ? std::printf(field.c_str(), take(8))
                                                      : std::printf(field.c_str(), static_cast<u32>(take(4)));
    } else {
      std::fputs(field.c_str(), stdout);
    }
  }
  return count;
}

u64 allocate_on_heap(u64 bytes) {
  char* start = static_cast<char*>(std::malloc(bytes));
  if (start == nullptr) return 0;
  detail::allocations()[start] = {{start, bytes}};
  detail::scheduler::instance().checker->model.overwrite(reinterpret_cast<u64>(start),
                                                         bytes);  // it may have had another use
  return reinterpret_cast<u64>(start);
}

void free_on_heap(void* start) {
  if (start != nullptr && detail::allocations().erase(start) == 0)
    stop("frees what is no allocation", finding::type::bad_address);
  std::free(start);
}

}  // namespace

u64 system_call(const frame& f, std::string_view name, const std::array<u64, 5>& arguments) {
  if (name == "vprintf") return print(f, string_at(f, arguments[0]), arguments[1]);
  if (name == "malloc") return allocate_on_heap(arguments[0]);
  if (name == "free") return free_on_heap(same_bits<void*>(arguments[0])), 0;
  if (name == "__assertfail")
    stop("failed an assertion in " + string_at(f, arguments[3]) + ": " + string_at(f, arguments[0]),
         finding::type::trap);
  stop("calls " + std::string{name} + ", which is not implemented", finding::type::unsupported);
}

}  // namespace interblock::sim::ptx
