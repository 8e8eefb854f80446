// JSON from a model's folder, with errors that name the file.
#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

namespace decode {

inline std::ifstream open_file(const std::filesystem::path& path) {
  std::ifstream file{path, std::ios::binary};
  if (!file || !std::filesystem::is_regular_file(path)) throw std::runtime_error("cannot read " + path.string());
  return file;
}

/// Returns `read()`, and puts the `path` before the text of any error.
template <class Read>
auto within(const std::filesystem::path& path, Read read) {
  try {
    return read();
  } catch (const std::exception& error) {
    throw std::runtime_error(path.string() + ": " + error.what());
  }
}

/// Returns `use(json)` for the file's contents.
template <class Use>
auto use_json(const std::filesystem::path& path, Use use) {
  std::ifstream file = open_file(path);
  return within(path, [&] { return use(nlohmann::json::parse(file)); });
}

}  // namespace decode
