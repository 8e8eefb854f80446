#include "session.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <thread>

#include "../cuda/source_lines.hpp"
#include "../engine/race_checker.hpp"
#include "../engine/scheduler.hpp"
#include "settings.hpp"

namespace interblock::check {
namespace {

using nlohmann::json;
using sim::finding;
using sim::detail::scheduler;
using clock = std::chrono::steady_clock;

struct session {
  settings chosen;
  std::map<const sim::ptx::kernel*, std::string> names;  // of the kernels that have been launched
  std::set<std::string> reported;                        // the kinds and the lines of the findings so far
  json findings = json::array();
  clock::time_point last_progress = clock::now();
  std::thread::id thread = std::this_thread::get_id();
  int standard_error = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);  // a copy, since a test runner may capture the other
  bool is_embedded = false;
};

session& current() {
  static auto* const only = new session;  // never destroyed: static objects may launch until the very end
  return *only;
}

bool matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

void log_event(const json& event) {
  if (!current().chosen.log.empty()) std::ofstream{current().chosen.log, std::ios::app} << json_text(event) + "\n";
}

void say(const std::string& text) {
  std::fflush(stdout);
  dprintf(current().standard_error, "interblock-check: %s\n", text.c_str());
}

/// A deadlock belongs to all kernels that run.
std::vector<std::string> kernels_at_work() {
  std::vector<std::string> names;
  const sim::detail::block* running = scheduler::instance().running_block();
  for (const auto& grid : scheduler::instance().launches()) {
    if (running == nullptr || running->grid == grid)
      names.push_back(current().names.at(static_cast<const sim::ptx::kernel*>(grid->call.kernel)));
  }
  return names;
}

json describe(const finding& found, const std::vector<std::string>& kernels) {
  json made{{"kind", kind_names[static_cast<int>(found.kind)]},
            {"text", found.text},
            {"kernels", kernels},
            {"accesses", json::array()},
            {"seed", found.replay.seed},
            {"blocks", found.replay.resident_blocks}};
  for (const sim::access& one : found.accesses)
    made["accesses"].push_back(
        {{"what", one.what}, {"file", one.file}, {"line", one.line}, {"block", one.block}, {"thread", one.thread}});
  return made;
}

bool is_suppressed(const std::string& kind, const std::vector<std::string>& places) {
  const auto applies = [&](const suppression& one) {
    const auto is_there = [&](const std::string& place) { return matches("*" + one.place, place); };
    return matches(one.kind, kind) && std::any_of(places.begin(), places.end(), is_there);
  };
  return kind != "unsupported" &&
         std::any_of(current().chosen.suppressions.begin(), current().chosen.suppressions.end(), applies);
}

/// Returns whether the launch has ended with it. The program goes on after a race, as it would on a GPU.
bool report_in(const finding& found, const std::vector<std::string>& kernels) {
  session& own = current();
  json made = describe(found, kernels);
  std::vector<std::string> places;
  places.reserve(found.accesses.size());
  for (const sim::access& one : found.accesses) places.push_back(one.file + ":" + std::to_string(one.line));
  std::sort(places.begin(), places.end());
  const bool ends_launch = found.kind != finding::type::race && found.kind != finding::type::stale_read;
  const auto is_chosen = [&](const std::string& name) { return matches("*" + own.chosen.kernels + "*", name); };
  if (!ends_launch && std::none_of(kernels.begin(), kernels.end(), is_chosen)) return false;
  const bool is_new = own.reported.insert(json_text({made["kind"], places.empty() ? kernels : places})).second;

  for (const std::string& name : kernels) places.insert(places.end(), {name, name.substr(0, name.find('('))});
  made["suppressed"] = is_suppressed(made["kind"], places);
  made["replay"] = own.chosen.replay;
  if (is_new) log_event(made);
  if (made["suppressed"]) return ends_launch;
  if (own.is_embedded) own.findings.push_back(made);
  if (!is_new || own.chosen.log.empty()) return ends_launch;
  std::string text = found.text;
  for (const std::string& name : kernels) text += "\n  in " + name.substr(0, 200);
  say(found.kind == finding::type::unsupported ? "cannot go on: " + text : text + "\n  replay: " + own.chosen.replay);
  const bool would_hang_or_guess = found.kind == finding::type::deadlock || found.kind == finding::type::unsupported;
  if (would_hang_or_guess && !own.is_embedded) std::_Exit(1);
  return ends_launch;
}

void show_progress(const sim::detail::launch& grid, const sim::ptx::kernel& code) {
  session& own = current();
  if (own.chosen.progress_seconds == 0 ||
      clock::now() - own.last_progress < std::chrono::seconds{own.chosen.progress_seconds})
    return;
  own.last_progress = clock::now();
  say("launch " + std::to_string(grid.number) + " has finished " + std::to_string(grid.ended) + " of " +
      std::to_string(grid.blocks) + " blocks: " + own.names.at(&code).substr(0, 100));
}

}  // namespace

void configure(const std::string& settings_text) {
  session& own = current();
  json changed = own.chosen;
  changed.update(json::parse(settings_text));
  own.chosen = changed.get<settings>();
  sim::options device;
  device.resident_blocks = own.chosen.blocks;
  device.seed = own.chosen.seed;
  device.blocks_in_order = !own.chosen.is_strict;
  scheduler::instance().configure(device);
}

void start_session() {
  scheduler& device = scheduler::instance();
  if (device.checker != nullptr) return;
  device.checker = new sim::detail::race_checker{sim::ptx::find_source_line};  // never destroyed
  device.checker->most_reports = SIZE_MAX;
  device.on_finding = [](const finding& found) { return report_in(found, kernels_at_work()); };
  sim::ptx::show_progress = show_progress;
  const char* given = std::getenv(settings_variable);
  configure(given != nullptr ? given : "{}");
}

sim::ptx::launch_options note_launch(const sim::ptx::kernel& code) {
  session& own = current();
  if (own.names.empty() || own.is_embedded) own.thread = std::this_thread::get_id();
  if (own.thread != std::this_thread::get_id()) give_up("the program launches kernels from several threads");
  const auto [entry, is_new] = own.names.try_emplace(&code);
  if (is_new) entry->second = code.name();
  const bool is_checked = matches("*" + own.chosen.kernels + "*", entry->second);
  if (is_new && is_checked) log_event({{"kernel", entry->second}});
  return {is_checked, !own.chosen.is_strict};
}

void begin_embedded_call() {
  start_session();
  current().is_embedded = true;
  if (current().chosen.log.empty()) current().last_progress = clock::now();
  scheduler::instance().checker->forget_reports();
}

void note_failed_launch(const sim::ptx::kernel& code, const std::string& error) {
  if (current().is_embedded) return;  // whose caller gets an error
  finding found{};
  found.kind = finding::type::failure;
  found.text = "a launch fails with " + error + ", so its kernel is not checked";
  found.replay = scheduler::instance().settings();
  report_in(found, {code.name()});
}

std::string take_findings() { return json_text(std::exchange(current().findings, json::array())); }

void give_up(const std::string& reason) {
  start_session();
  log_event({{"kind", "unsupported"}, {"text", reason}, {"suppressed", false}});
  say("cannot go on: " + reason);
  std::_Exit(2);
}

void refuse(const std::string& reason) {
  if (!current().is_embedded) give_up(reason);
  log_event({{"kind", "unsupported"}, {"text", reason}, {"suppressed", false}});
  throw std::runtime_error(reason);
}

void refuse_call(const char* name, const void* caller) {
  const auto line = sim::detail::find_source_line(caller);
  give_up(std::string{"the program calls "} + name + ", which is not implemented" +
          (line && line->second != 0 ? ", at " + line->first + ":" + std::to_string(line->second)
                                     : "; build it with -g to learn where"));
}

}  // namespace interblock::check
