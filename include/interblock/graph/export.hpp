// Pictures of a graph: a launch as a Chrome trace, and through graph/plan/dot.hpp a plan as Graphviz DOT.
//
// With INTERBLOCK_TRACE each task writes a `trace_record` with its times, its SM and its block. `to_trace` copies those
// records to the host, and writes two slices for each task: one for its wait, and one for its work.
#pragma once

#include <set>

#include <interblock/graph/dataflow.hpp>
#include <interblock/graph/plan/dot.hpp>

namespace interblock {
namespace detail {

/// Escapes `text` for the inside of a JSON string. Bytes above 127 pass through, so the text should be UTF-8.
template <class = on_use>
std::string json_text(const std::string& text) {
  constexpr const char* hex = "0123456789abcdef";
  std::string escaped;
  for (const char letter : text) {
    const auto code = static_cast<u8>(letter);
    const bool is_plain = code >= ' ' && letter != '"' && letter != '\\';
    escaped += is_plain ? std::string{letter} : std::string{'\\', 'u', '0', '0', hex[code / 16], hex[code % 16]};
  }
  return escaped;
}

/// A trace has its times in microseconds. Three decimals keep them exact.
template <class = on_use>
std::string microseconds_text(u64 nanoseconds) {
  return concat(nanoseconds / 1000, ".", std::to_string(1000 + nanoseconds % 1000).substr(1));
}

}  // namespace detail

/// The flow's latest launch as Chrome trace JSON, for Perfetto: a process for each SM and a track for each block, with
/// each task's wait and work. Calls `check`. The program must be compiled with INTERBLOCK_TRACE. `name(task)` returns a
/// task's label, in UTF-8.
template <class T, class Ordering, class Name = detail::by_number>
std::string to_trace(const dataflow<T, Ordering>& flow, cudaStream_t stream, Name name = {}) {
  using detail::concat;
  flow.check(stream);
  const detail::trace_record* on_device = detail::access::view(flow);
  std::vector<detail::trace_record> records(detail::access::view(flow.plan())->shape.tasks());
  if (on_device == nullptr && !records.empty()) {
    detail::fail(errc::invalid_argument, "there is no trace: compile the whole program with -DINTERBLOCK_TRACE");
  }
  detail::copy_now(records.data(), on_device, records.size() * sizeof *on_device, cudaMemcpyDeviceToHost, stream);
  const detail::u64 epoch = detail::latest_epoch(detail::access::view(flow.workspace())->view(), stream);
  detail::u64 origin = ~detail::u64{0};  // the earliest start of a task
  for (const detail::trace_record& record : records) {
    if (record.epoch != epoch || epoch == 0)
      detail::fail(errc::invalid_argument, "there is no trace: the dataflow has not run");
    origin = std::min(origin, record.started);
  }

  std::string events;
  const auto add = [&](const auto&... parts) { events += concat(events.empty() ? "\n{" : ",\n{", parts..., "}"); };
  std::set<detail::u32> named_ranks;
  for (task_id task = 0; task < static_cast<task_id>(records.size()); ++task) {
    const detail::trace_record& record = records[task];
    const std::string track = concat(R"("pid":)", record.sm + 1, R"(,"tid":)", record.rank + 1);  // Perfetto reserves 0
    if (named_ranks.insert(record.rank).second) {
      add(R"("ph":"M","name":"process_name",)", track, R"(,"args":{"name":"SM )", record.sm, R"("})");
      add(R"("ph":"M","name":"thread_name",)", track, R"(,"args":{"name":"rank )", record.rank, R"("})");
    }
    const auto slice = [&](const std::string& label, detail::u64 from, detail::u64 to) {
      add(R"("ph":"X","name":")", detail::json_text(label), R"(",)", track, R"(,"ts":)",
          detail::microseconds_text(from - origin), R"(,"dur":)", detail::microseconds_text(to - from),
          R"(,"args":{"task":)", task, R"(,"strand":)", flow.plan().strand_of(task), "}");
    };
    slice("wait", record.started, record.ready);
    slice(std::string{name(task)}, record.ready, record.finished);
  }
  return concat(R"({"displayTimeUnit":"ns","traceEvents":[)", events, "\n]}\n");
}

}  // namespace interblock
