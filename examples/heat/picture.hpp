// Temperatures as a picture.
#pragma once

#include <string>
#include <vector>

namespace example {

/// Writes rows of `width` values from 0 to 1 as a PNG file, from black through red and yellow to white.
void write_picture(const std::string& path, const std::vector<float>& values, int width);

}  // namespace example
