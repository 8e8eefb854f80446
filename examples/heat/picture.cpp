#include "picture.hpp"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb_image_write.h>

#include <algorithm>
#include <fstream>
#include <stdexcept>

namespace example {

void write_picture(const std::string& path, const std::vector<float>& values, int width) {
  constexpr int channels = 3;
  std::vector<unsigned char> pixels;
  for (const float value : values) {
    for (int channel = 0; channel < channels; ++channel) {
      pixels.push_back(static_cast<unsigned char>(255 * std::clamp(channels * value - channel, 0.0F, 1.0F)));
    }
  }
  // Through a stream, since stbi_write_png does not notice a failed write.
  std::ofstream file{path, std::ios::binary};
  const auto put = [](void* to, void* bytes, int size) {
    static_cast<std::ofstream*>(to)->write(static_cast<const char*>(bytes), size);
  };
  const int height = static_cast<int>(values.size()) / width;
  if (stbi_write_png_to_func(put, &file, width, height, channels, pixels.data(), 0) == 0 || !file.flush()) {
    throw std::runtime_error(path + ": cannot be written");
  }
}

}  // namespace example
