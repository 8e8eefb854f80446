// interblock-check PROGRAM [ARGS...]: runs a CUDA program on the simulator, under the race checker.
#include <CLI/CLI.hpp>

#include <cstring>
#include <fstream>

#include "run.hpp"

namespace interblock::check {
namespace {

using nlohmann::json;

enum exit_status : int { clean, has_findings, cannot_run };

struct request {
  settings chosen;
  int seeds = 1;
  std::string suppressions_path;
  std::string json_path;
  std::vector<std::string> command;
};

std::vector<suppression> read_suppressions(const std::string& path) {
  std::vector<suppression> all;
  std::ifstream file{path};
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    if (CLI::detail::trim(line).empty() || line[0] == '#') continue;
    const std::size_t colon = line.find(':');
    const std::string kind = CLI::detail::to_lower(CLI::detail::trim_copy(line.substr(0, colon)));
    const std::string place = colon == std::string::npos ? "" : CLI::detail::trim_copy(line.substr(colon + 1));
    if (place.empty() || (kind != "*" && std::count(std::begin(kind_names), std::end(kind_names), kind) == 0))
      throw std::runtime_error(path + ":" + std::to_string(number) +
                               ": a suppression is a kind of finding, a colon and a place, as in race:scan.cu:12");
    all.push_back({kind, place});
  }
  return all;
}

std::string for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("_-+=.,:/@", letter) != nullptr;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) return word;
  return "'" + CLI::detail::find_and_replace(word, "'", "'\\''") + "'";
}

std::string replay_line(const request& asked, const settings& chosen) {
  std::string line =
      "interblock-check --seed " + std::to_string(chosen.seed) + " --blocks " + std::to_string(chosen.blocks);
  if (chosen.is_strict) line += " --strict";
  if (chosen.kernels != "*") line += " --kernel " + for_shell(chosen.kernels);
  if (!asked.suppressions_path.empty()) line += " --suppressions " + for_shell(asked.suppressions_path);
  for (const std::string& word : asked.command) line += " " + for_shell(word);
  return line;
}

struct verdict {
  json findings = json::array();
  int suppressed = 0;
  int seeds = 0;
  std::set<std::string> kernels;
  std::string obstacle;  // why the program cannot be checked

  void add(const run_result& result, const settings& chosen) {
    ++seeds;
    for (const json& event : result.events) {
      if (event.contains("kernel"))
        kernels.insert(event["kernel"]);
      else if (event["kind"] == "unsupported")
        obstacle = event["text"];
      else if (event["suppressed"])
        ++suppressed;
      else
        findings.push_back(event);
    }
    if (!obstacle.empty() || !findings.empty()) return;
    if (kernels.empty()) {
      obstacle = "the program launched no kernel" + (chosen.kernels != "*" ? " that matches " + chosen.kernels : "") +
                 (result.failure.empty() ? "" : ", and " + result.failure);
    } else if (!result.failure.empty()) {
      findings.push_back({{"kind", "failure"},
                          {"text", "the program " + result.failure},
                          {"kernels", json::array()},
                          {"accesses", json::array()},
                          {"seed", chosen.seed},
                          {"blocks", chosen.blocks},
                          {"replay", chosen.replay}});
      std::cerr << "interblock-check: the program " << result.failure << "\n  replay: " << chosen.replay << "\n";
    }
  }

  [[nodiscard]] exit_status status() const {
    return !findings.empty() ? has_findings : obstacle.empty() ? clean : cannot_run;
  }

  [[nodiscard]] std::string summary() const {
    const auto counted = [](std::size_t count, const std::string& noun) {
      return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
    };
    if (status() == cannot_run) return "not checked: " + obstacle.substr(0, obstacle.find('\n'));
    return counted(findings.size(), "finding") + " in " + counted(kernels.size(), "kernel") + " with " +
           counted(seeds, "seed") + (suppressed != 0 ? ", and " + std::to_string(suppressed) + " suppressed" : "") +
           (obstacle.empty() ? "" : "; the rest was not checked");
  }
};

int check(request asked) {
  if (asked.command.empty()) throw std::runtime_error("name a program; --help has the options");
  if (asked.command[0].rfind('-', 0) == 0)
    throw std::runtime_error("there is no option " + asked.command[0] + "; --help has them");
  if (!asked.suppressions_path.empty()) asked.chosen.suppressions = read_suppressions(asked.suppressions_path);
  if (const int first = std::ifstream{asked.json_path}.peek(); first != EOF && first != '{')
    throw std::runtime_error("--json would overwrite " + asked.json_path + ", which is no report");
  if (!asked.json_path.empty() && !std::ofstream{asked.json_path, std::ios::app})
    throw std::runtime_error("cannot write " + asked.json_path);
  verdict all;
  for (int run = 0; run < asked.seeds && all.status() == clean; ++run, ++asked.chosen.seed) {
    asked.chosen.replay = replay_line(asked, asked.chosen);
    all.add(run_checked(asked.command, asked.chosen), asked.chosen);
  }
  std::cerr << "interblock-check: " << all.summary() << "\n";
  const json report{{"findings", all.findings},
                    {"suppressed", all.suppressed},
                    {"kernels", all.kernels},
                    {"not_checked", all.obstacle.empty() ? json{} : json(all.obstacle)}};
  if (!asked.json_path.empty() && !(std::ofstream{asked.json_path} << json_text(report, 2) << '\n' << std::flush))
    throw std::runtime_error("cannot write " + asked.json_path);
  return all.status();
}

}  // namespace
}  // namespace interblock::check

int main(int argc, char** argv) {
  interblock::check::request asked;
  CLI::App parser{
      "Runs a CUDA program with no GPU, and reports its races, deadlocks and bad accesses.\n"
      "Build the program with nvcc -cudart shared -lineinfo. For Triton, give python or pytest.",
      "interblock-check"};
  parser.footer(
      "The program and its arguments follow the options. The exit status is 0 if it is clean, 1 with findings, and 2 "
      "if it cannot be checked.");
  parser.option_defaults()->always_capture_default();
  parser.add_option("--seed", asked.chosen.seed, "Decides the schedule, and which loads are stale")
      ->check(CLI::Range(0, INT32_MAX));
  parser.add_option("--seeds", asked.seeds, "Runs the program with so many seeds in a row, until one has findings")
      ->check(CLI::Range(1, INT32_MAX));
  parser.add_option("--blocks", asked.chosen.blocks, "How many blocks are resident at once; also the count of SMs")
      ->check(CLI::Range(1, 4096));
  parser.add_flag("--strict", asked.chosen.is_strict,
                  "Starts blocks in any order, and splits atomic accesses to vectors");
  parser.add_option("--kernel", asked.chosen.kernels,
                    "Looks for races only in the kernels whose names contain this pattern");
  parser.add_option("--suppressions", asked.suppressions_path, "A file with lines such as race:scan.cu:12")
      ->check(CLI::ExistingFile);
  parser.add_option("--json", asked.json_path, "A file for the findings");
  parser
      .add_option("--progress", asked.chosen.progress_seconds, "The seconds between lines of progress, or 0 for none")
      ->check(CLI::Range(0, INT32_MAX));
  parser.prefix_command();
  try {
    parser.parse(argc, argv);
    asked.command = parser.remaining();
    if (!asked.command.empty() && asked.command[0] == "--") asked.command.erase(asked.command.begin());
    return interblock::check::check(asked);
  } catch (const CLI::ParseError& error) {
    return parser.exit(error) == 0 ? 0 : interblock::check::cannot_run;
  } catch (const std::exception& error) {
    std::cerr << "interblock-check: " << error.what() << "\n";
    return interblock::check::cannot_run;
  }
}
