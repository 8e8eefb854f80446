// Assertions on errors and their text.
#pragma once

#include <gtest/gtest.h>

#include <interblock/report/error.hpp>

namespace ib = interblock;

namespace test {

inline testing::AssertionResult mentions(const std::string& text, std::initializer_list<std::string> parts) {
  for (const std::string& part : parts) {
    if (text.find(part) == std::string::npos)
      return testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
  }
  return testing::AssertionSuccess();
}

template <class Call>
testing::AssertionResult refuses(ib::errc code, std::initializer_list<std::string> parts, Call call) {
  try {
    call();
  } catch (const ib::error& error) {
    if (error.code() != code) return testing::AssertionFailure() << "another code, with: " << error.what();
    return mentions(error.what(), parts);
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace test
