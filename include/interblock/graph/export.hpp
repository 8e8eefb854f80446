// Pictures of a graph: its plan as Graphviz DOT, and a run as a Chrome trace.
#pragma once

#include <interblock/graph/dataflow.hpp>

namespace interblock {
namespace detail {

/// The inside of a JSON string. Bytes above 127 pass through, so the text should be UTF-8.
template <class = on_use>
std::string json_text(const std::string& text) {
  constexpr const char* hex = "0123456789abcdef";
  std::string escaped;
  for (const char letter : text) {
    const auto code = static_cast<u8>(letter);
    if (code < ' ' || letter == '"' || letter == '\\') {
      escaped += {'\\', 'u', '0', '0', hex[code / 16], hex[code % 16]};
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

/// The inside of a DOT label, where a backslash starts an escape and an ampersand an entity.
template <class = on_use>
std::string dot_text(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '\n') {
      escaped += "\\n";
    } else if (letter == '"' || letter == '\\') {
      escaped += {'\\', letter};
    } else if (letter == '&') {
      escaped += "&amp;";
    } else {
      escaped += static_cast<u8>(letter) < ' ' ? ' ' : letter;
    }
  }
  return escaped;
}

template <class = on_use>
std::string microseconds_text(u64 nanoseconds) {
  return concat(nanoseconds / 1000, ".", std::to_string(1000 + nanoseconds % 1000).substr(1));
}

struct by_number {
  std::string operator()(task_id id) const { return node_name(id); }
};

template <class Name>
std::string name_or_number(Name& name, task_id id) {
  return id < first_join ? std::string{name(id)} : node_name(id);
}

}  // namespace detail

/// The plan for Graphviz: a box for each strand, with the edges that cross strands in red. `name(task)` returns
/// a task's label.
template <class Name = detail::by_number>
std::string to_dot(const plan& chosen, Name name = {}) {
  using detail::concat;
  const detail::topology& shape = detail::access::view(chosen)->shape;
  const detail::schedule& cut = detail::access::view(chosen)->cut;
  std::string dot = "digraph plan {\n  node [shape=box, style=rounded];\n";
  for (detail::u32 strand = 0; strand < cut.strands.size(); ++strand) {
    dot += concat("  subgraph cluster_", strand, " {\n    label=\"strand ", strand, "\";\n");
    for (const detail::u32 node : cut.strands[strand]) {
      dot += concat("    n", node, " [label=\"", detail::dot_text(detail::name_or_number(name, shape.id_of(node))),
                    "\"", shape.is_join(node) ? ", shape=diamond" : "", "];\n");
    }
    dot += "  }\n";
  }
  for (detail::u32 node = 0; node < shape.nodes(); ++node) {
    for (const detail::u32 input : shape.inputs(node)) {
      dot +=
          concat("  n", input, " -> n", node, cut.strand_of[input] != cut.strand_of[node] ? " [color=red]" : "", ";\n");
    }
  }
  return dot + "}\n";
}

/// The flow's latest launch as Chrome trace JSON, for Perfetto: a process for each SM and a track for each block, with
/// each task's wait and work. Calls `check`. The program must be compiled with INTERBLOCK_TRACE. `name` is as
/// above.
template <class T, class Ordering, class Name = detail::by_number>
std::string to_trace(const dataflow<T, Ordering>& flow, cudaStream_t stream, Name name = {}) {
  using detail::concat;
  flow.check(stream);
  const std::vector<detail::trace_record> records = trace_of(flow).read(stream);
  if (records.size() != detail::access::view(flow.plan())->shape.tasks()) {
    detail::fail(errc::invalid_argument, "there is no trace: compile the whole program with -DINTERBLOCK_TRACE");
  }
  const workspace_ref handle = flow.workspace().ref();
  const detail::u64 epoch = detail::latest_epoch(detail::access::view(handle), stream);
  detail::u64 origin = ~detail::u64{0};
  for (const detail::trace_record& record : records) {
    if (record.epoch != epoch || epoch == 0)
      detail::fail(errc::invalid_argument, "there is no trace: the dataflow has not run");
    origin = std::min(origin, record.started);
  }

  std::string events;
  const auto add = [&](const auto&... parts) { events += concat(events.empty() ? "\n{" : ",\n{", parts..., "}"); };
  std::vector<bool> has_track;  // by rank
  for (task_id task = 0; task < static_cast<task_id>(records.size()); ++task) {
    const detail::trace_record& record = records[task];
    const std::string track = concat(R"("pid":)", record.sm + 1, R"(,"tid":)", record.rank + 1);  // Perfetto reserves 0
    if (record.rank >= has_track.size()) has_track.resize(record.rank + 1);
    if (!has_track[record.rank]) {
      has_track[record.rank] = true;
      add(R"("ph":"M","name":"process_name",)", track, R"(,"args":{"name":"SM )", record.sm, R"("})");
      add(R"("ph":"M","name":"thread_name",)", track, R"(,"args":{"name":"rank )", record.rank, R"("})");
    }
    const auto slice = [&](const std::string& label, detail::u64 from, detail::u64 to) {
      add(R"("ph":"X","name":")", detail::json_text(label), R"(",)", track, R"(,"ts":)",
          detail::microseconds_text(from - origin), R"(,"dur":)", detail::microseconds_text(to - from),
          R"(,"args":{"task":)", task, R"(,"strand":)", flow.plan().strand_of(task), "}");
    };
    slice("wait", record.started, record.ready);
    slice(detail::name_or_number(name, task), record.ready, record.finished);
  }
  return concat(R"({"displayTimeUnit":"ns","traceEvents":[)", events, "\n]}\n");
}

}  // namespace interblock
