#include "types.hpp"

#include <map>

namespace interblock::sim::ptx {
namespace {

template <class T>
std::optional<T> look_up(const std::map<std::string_view, T>& table, std::string_view name) {
  const auto found = table.find(name);
  return found != table.end() ? std::optional{found->second} : std::nullopt;
}

}  // namespace

std::optional<type> type_named(std::string_view name) {
  constexpr auto b = type::family::untyped, u = type::family::unsigned_integer, s = type::family::signed_integer,
                 f = type::family::real;
  static const auto& types = *new std::map<std::string_view, type>{{"b8", {b, 8}},
                                                                   {"b16", {b, 16}},
                                                                   {"b32", {b, 32}},
                                                                   {"b64", {b, 64}},
                                                                   {"b128", {b, 128}},
                                                                   {"u8", {u, 8}},
                                                                   {"u16", {u, 16}},
                                                                   {"u32", {u, 32}},
                                                                   {"u64", {u, 64}},
                                                                   {"s8", {s, 8}},
                                                                   {"s16", {s, 16}},
                                                                   {"s32", {s, 32}},
                                                                   {"s64", {s, 64}},
                                                                   {"f16", {f, 16, 1, 5, 10}},
                                                                   {"f16x2", {f, 16, 2, 5, 10}},
                                                                   {"bf16", {f, 16, 1, 8, 7}},
                                                                   {"bf16x2", {f, 16, 2, 8, 7}},
                                                                   {"e4m3", {f, 8, 1, 4, 3}},
                                                                   {"e4m3x2", {f, 8, 2, 4, 3}},
                                                                   {"e5m2", {f, 8, 1, 5, 2}},
                                                                   {"e5m2x2", {f, 8, 2, 5, 2}},
                                                                   {"tf32", {f, 32, 1, 8, 10}},
                                                                   {"f32", {f, 32, 1, 8, 23}},
                                                                   {"f64", {f, 64, 1, 11, 52}},
                                                                   {"pred", {type::family::predicate, 1}}};
  return look_up(types, name);
}

std::optional<space> space_named(std::string_view name) {
  static const auto& spaces = *new std::map<std::string_view, space>{
      {"global", space::global},   {"const", space::constant},         {"local", space::local},
      {"param", space::parameter}, {"param::entry", space::parameter}, {"param::func", space::parameter},
      {"shared", space::shared},   {"shared::cta", space::shared},     {"shared::cluster", space::cluster_shared}};
  return look_up(spaces, name);
}

}  // namespace interblock::sim::ptx
