// Pictures of a graph: a launch as a Chrome trace, and through graph/plan/dot.hpp a plan as Graphviz DOT.
//
// With INTERBLOCK_TRACE each task writes a `trace_record` with its times, its SM and its block. `to_trace` copies those
// records to the host, and writes two slices for each task: one for its wait, and one for its work.
#pragma once

#include <set>

#include <interblock/graph/dataflow.hpp>
#include <interblock/graph/plan/dot.hpp>
#include <interblock/graph/streaming_dataflow.hpp>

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

/// The `count` records of the flow's trace, of which the latest launch has written at least one for each task.
template <class Flow, class Name>
std::string trace_text(const Flow& flow, usize count, cudaStream_t stream, Name& name) {
  flow.check(stream);
  const trace_record* on_device = access::view(flow);
  const u32 tasks = access::view(flow.plan())->shape.tasks();
  std::vector<trace_record> records(count);
  if (on_device == nullptr && !records.empty())
    fail(errc::invalid_argument, "there is no trace: compile the whole program with -DINTERBLOCK_TRACE");
  copy_now(records.data(), on_device, records.size() * sizeof *on_device, cudaMemcpyDeviceToHost, stream);
  const auto epoch = static_cast<u32>(latest_epoch(access::view(flow.workspace())->view(), stream));
  u64 origin = ~u64{0};  // the earliest start of a task
  for (usize i = 0; i < count; ++i) {
    if (epoch == 0 || (i < tasks && records[i].epoch != epoch))
      fail(errc::invalid_argument, "there is no trace: the dataflow has not run");
    if (records[i].epoch == epoch) origin = std::min(origin, records[i].started);
  }

  std::string events;
  const auto add = [&](const auto&... parts) { events += concat(events.empty() ? "\n{" : ",\n{", parts..., "}"); };
  std::set<u32> named_ranks;
  for (usize i = 0; i < count; ++i) {
    const trace_record& record = records[i];
    if (record.epoch != epoch) continue;
    const auto task = static_cast<task_id>(i % tasks);
    const std::string track = concat(R"("pid":)", record.sm + 1, R"(,"tid":)", record.rank + 1);  // Perfetto reserves 0
    if (named_ranks.insert(record.rank).second) {
      add(R"("ph":"M","name":"process_name",)", track, R"(,"args":{"name":"SM )", record.sm, R"("})");
      add(R"("ph":"M","name":"thread_name",)", track, R"(,"args":{"name":"rank )", record.rank, R"("})");
    }
    const std::string step = count == tasks ? "" : concat(R"(,"step":)", record.step);
    const auto slice = [&](const std::string& label, u64 from, u64 to) {
      add(R"("ph":"X","name":")", json_text(label), R"(",)", track, R"(,"ts":)", microseconds_text(from - origin),
          R"(,"dur":)", microseconds_text(to - from), R"(,"args":{"task":)", task, R"(,"strand":)",
          flow.plan().strand_of(task), step, "}");
    };
    slice("wait", record.started, record.ready);
    slice(std::string{name(task)}, record.ready, record.finished);
  }
  return concat(R"({"displayTimeUnit":"ns","traceEvents":[)", events, "\n]}\n");
}

}  // namespace detail

/// The flow's latest launch as Chrome trace JSON, for Perfetto: a process for each SM and a track for each block, with
/// each task's wait and work. Calls `check`. The program must be compiled with INTERBLOCK_TRACE. `name(task)` returns a
/// task's label, in UTF-8.
template <class T, class Ordering, class Name = detail::by_number>
std::string to_trace(const dataflow<T, Ordering>& flow, cudaStream_t stream, Name name = {}) {
  return detail::trace_text(flow, detail::access::view(flow.plan())->shape.tasks(), stream, name);
}

/// The same for the last eight steps of a `streaming_dataflow<>`.
template <class Ordering, class Name = detail::by_number>
std::string to_trace(const streaming_dataflow<declared, Ordering>& flow, cudaStream_t stream, Name name = {}) {
  const detail::usize tasks = detail::access::view(flow.plan())->shape.tasks();
  return detail::trace_text(flow, tasks * detail::traced_steps, stream, name);
}

}  // namespace interblock
