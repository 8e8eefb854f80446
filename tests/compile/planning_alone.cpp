// Plans, draws and encodes graphs with a plain C++ compiler: no CUDA header, no simulator, and nothing to link.
#undef NDEBUG  // the assertions are the test
#include <cassert>

#include <interblock/graph/encode/output.hpp>
#include <interblock/graph/encode/stream_encoder.hpp>
#include <interblock/graph/model/graph.hpp>
#include <interblock/graph/plan/dot.hpp>
#include <interblock/graph/plan/plan.hpp>

// A system may have CUDA's headers on its default path, so compiling does not prove that none is included.
#if defined(CUDART_VERSION) || defined(CUDA_VERSION) || defined(__host__) || defined(CCCL_VERSION)
#error "planning must include no CUDA header"
#endif

namespace ib = interblock;

int main() {
  // Two chains that meet in a last task. Their tasks are long, so the chains should run side by side.
  const ib::task_info slow{0, 0, 50'000};
  ib::graph graph;
  const ib::task_id left = graph.add({graph.add({}, slow)}, slow);
  const ib::task_id right = graph.add({graph.add({}, slow)}, slow);
  const ib::task_id last = graph.add({left, right}, slow);

  const ib::plan plan{graph};
  assert(plan.strands() == 2 && plan.blocks() == 2);
  assert(plan.strand_of(left) != plan.strand_of(right) && plan.strand_of(last) == 1);
  assert(ib::to_dot(plan).find("[color=red]") != std::string::npos);

  // The last task has a mailbox for the host, and the end of the other chain has one for the last task.
  const ib::detail::message_shape message{256, 8, true};
  const auto program = ib::detail::encoder<>{*ib::detail::access::view(plan), message, {48 << 10, 50 << 20}}.run();
  assert(program.needs.mailboxes == 2);

  // A delayed edge may close a cycle, which only a streaming dataflow can run.
  graph.add_edge(last, left, ib::delay{1});
  const auto stream = ib::detail::stream_encoder<>{graph, 2, message, 48 << 10}.run(/*has_initial_values=*/true);
  assert(stream.delayed.size() == 1 && stream.view.burst == 1);
}
