// The probe's results as tables, JSON and SVG.
#include <nlohmann/json.hpp>
#include <tinyxml2.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <sstream>

#include "answers.hpp"

namespace probe {
namespace {

/// Counts in full, and measurements to three digits.
std::string number(double value) {
  std::ostringstream text;
  text.precision(value == std::floor(value) ? 15 : 3);
  text << value;
  return text.str();
}

/// From pale yellow at 0 to dark blue at 1.
std::string colour(double share) {
  const auto blend = [&](int from, int to) { return std::to_string(std::lround(from + share * (to - from))); };
  return "rgb(" + blend(255, 8) + "," + blend(247, 48) + "," + blend(188, 107) + ")";
}

class picture {
 public:
  picture(int width, int height) : root_(document_.NewElement("svg")) {
    document_.InsertEndChild(root_);
    root_->SetAttribute("xmlns", "http://www.w3.org/2000/svg");
    root_->SetAttribute("width", width);
    root_->SetAttribute("height", height);
    root_->SetAttribute("font-family", "sans-serif");
    root_->SetAttribute("font-size", 12);
    box(0, 0, width, height, "white");
  }

  tinyxml2::XMLElement* box(int x, int y, int width, int height, const std::string& fill) {
    tinyxml2::XMLElement* made = place("rect", x, y);
    made->SetAttribute("width", width);
    made->SetAttribute("height", height);
    made->SetAttribute("fill", fill.c_str());
    return made;
  }

  void label(int x, int y, const std::string& text) { place("text", x, y)->SetText(text.c_str()); }

  void save(const std::string& path) {
    if (document_.SaveFile(path.c_str(), true) != tinyxml2::XML_SUCCESS)
      throw std::runtime_error("cannot write " + path);
  }

 private:
  tinyxml2::XMLElement* place(const char* name, int x, int y) {
    tinyxml2::XMLElement* made = root_->InsertNewChildElement(name);
    made->SetAttribute("x", x);
    made->SetAttribute("y", y);
    return made;
  }

  tinyxml2::XMLDocument document_;
  tinyxml2::XMLElement* root_;
};

}  // namespace

void print_tables(const results& found) {
  std::printf("Measured on %s\n", found.device.c_str());
  for (const answer& one : found.answers) {
    std::printf("\n%s\n", one.question.c_str());
    for (const figure& row : one.figures) {
      std::printf("  %-66s %8s %s\n", row.what.c_str(), number(row.value).c_str(), row.unit.c_str());
    }
    std::printf("  Guaranteed: %s. %s\n", one.guaranteed ? "yes" : "no", one.promise.c_str());
  }
}

void print_json(const results& found) {
  using json = nlohmann::ordered_json;
  json answers;
  for (const answer& one : found.answers) {
    json figures = json::array();
    for (const figure& row : one.figures)
      figures.push_back({{"what", row.what}, {"value", row.value}, {"unit", row.unit}});
    answers.push_back(
        {{"question", one.question}, {"guaranteed", one.guaranteed}, {"promise", one.promise}, {"figures", figures}});
  }
  const json latencies{{"sms", found.latencies.sms}, {"microseconds", found.latencies.microseconds}};
  std::puts(json{{"device", found.device}, {"answers", answers}, {"latencies", latencies}}.dump().c_str());
}

void write_heat_map(const results& found, const std::string& path) {
  const latency_map& map = found.latencies;
  const auto count = static_cast<int>(map.sms.size());
  double least = INFINITY;
  double most = 0;
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < i; ++j)
      least = std::min(least, map.microseconds[i][j]), most = std::max(most, map.microseconds[i][j]);
  }

  constexpr int margin = 50;
  constexpr int shades = 50;
  const int cell = std::max(4, 660 / count);
  const int edge = margin + count * cell;
  picture svg{edge + 2 * margin, edge + margin / 2};
  svg.label(margin, 20, "One hand-off from SM to SM through a channel, on " + found.device);
  for (int i = 0; i < count; ++i) {
    if (i % std::max(1, 40 / cell) == 0) {
      svg.label(margin + i * cell, margin - 6, std::to_string(map.sms[i]));
      svg.label(margin - 30, margin + i * cell + 10, std::to_string(map.sms[i]));
    }
    for (int j = 0; j < count; ++j) {
      if (i == j) continue;
      const double time = map.microseconds[i][j];
      const std::string tip =
          "SM " + std::to_string(map.sms[i]) + " and " + std::to_string(map.sms[j]) + ": " + number(time) + " µs";
      svg.box(margin + j * cell, margin + i * cell, cell, cell,
              colour(most > least ? (time - least) / (most - least) : 0))
          ->InsertNewChildElement("title")
          ->SetText(tip.c_str());
    }
  }
  for (int i = 0; i < shades; ++i) svg.box(edge + 15, margin + 4 * i, 15, 4, colour(1 - i / (shades - 1.0)));
  svg.label(edge + 35, margin + 10, number(most) + " µs");
  svg.label(edge + 35, margin + 4 * shades, number(least) + " µs");
  svg.save(path);
}

}  // namespace probe
