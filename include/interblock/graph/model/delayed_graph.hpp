// A graph whose edges may have delays, and the loops of feedback in it.
#pragma once

#include <interblock/graph/model/topology.hpp>

namespace interblock::detail {

template <class = on_use>
class delayed_graph {
 public:
  struct edge {
    u32 from;
    u32 to;
    u32 delay;
  };

  explicit delayed_graph(const graph& source) : source_(source) {
    if (source.joins_ != 0) {
      fail(errc::invalid_argument,
           "a streaming dataflow has no joins; use direct edges, or a task that takes them all");
    }
    edges_.reserve(source.edges_.size());
    for (const auto& given : source.edges_)
      edges_.push_back({static_cast<u32>(given.from), static_cast<u32>(given.to), 0});
    for (const auto& [index, steps] : source.delays_) edges_[index].delay = steps;
    inputs_ = group_nodes(
        tasks(), edges_.size(), [&](usize i) { return edges_[i].to; }, [](usize i) { return static_cast<u32>(i); });
    find_loops();
  }

  [[nodiscard]] u32 tasks() const { return static_cast<u32>(source_.size()); }
  [[nodiscard]] const std::vector<edge>& edges() const { return edges_; }
  /// The numbers of the task's edges, in the order given.
  [[nodiscard]] node_range inputs(u32 task) const { return inputs_[task]; }

  /// Tasks that each lead to all the others form a loop, and any other task is one by itself. No edge leads to a lower.
  [[nodiscard]] u32 loop_of(u32 task) const { return loop_of_[task]; }
  [[nodiscard]] u32 loops() const { return loops_; }
  [[nodiscard]] bool is_in_loop(const edge& link) const { return loop_of(link.from) == loop_of(link.to); }

  /// Without the delayed edges within loops. It has a cycle only if the graph has one with no delay.
  [[nodiscard]] topology forward() const {
    graph plain;
    plain.tasks_ = source_.tasks_;
    for (usize i = 0; i < edges_.size(); ++i) {
      if (edges_[i].delay == 0 || !is_in_loop(edges_[i])) plain.edges_.push_back(source_.edges_[i]);
    }
    return topology{plain};
  }

  /// Those that were asked for, and those that no other task takes as an input.
  [[nodiscard]] std::vector<u32> kept() const {
    std::vector<bool> is_kept(tasks(), true);
    for (const edge& link : edges_) is_kept[link.from] = is_kept[link.from] && link.from == link.to;
    for (const task_id task : source_.kept_) is_kept[task] = true;
    std::vector<u32> list;
    for (u32 task = 0; task < tasks(); ++task) {
      if (is_kept[task]) list.push_back(task);
    }
    return list;
  }

 private:
  /// Tarjan's strongly connected components, against the edges and with a stack of its own.
  void find_loops() {
    struct frame {
      u32 task;
      u32 next_input;
      u32 lowest;  // of the open tasks that it reaches, by their place in `open`
    };
    loop_of_.assign(tasks(), nobody);
    std::vector<u32> place(tasks(), nobody);
    std::vector<u32> open;
    std::vector<frame> path;
    const auto visit = [&](u32 task) {
      path.push_back({task, 0, place[task] = static_cast<u32>(open.size())});
      open.push_back(task);
    };
    for (u32 root = 0; root < tasks(); ++root) {
      if (place[root] == nobody) visit(root);
      while (!path.empty()) {
        if (frame& top = path.back(); top.next_input < inputs(top.task).size()) {
          const u32 from = edges_[inputs(top.task).first[top.next_input++]].from;
          if (place[from] == nobody) {
            visit(from);
          } else if (loop_of_[from] == nobody) {
            top.lowest = std::min(top.lowest, place[from]);
          }
          continue;
        }
        const frame left = path.back();
        path.pop_back();
        if (left.lowest != place[left.task]) {
          path.back().lowest = std::min(path.back().lowest, left.lowest);
          continue;
        }
        for (; open.size() > left.lowest; open.pop_back()) loop_of_[open.back()] = loops_;
        ++loops_;
      }
    }
  }

  const graph& source_;
  std::vector<edge> edges_;
  node_lists inputs_;
  std::vector<u32> loop_of_;
  u32 loops_ = 0;
};

}  // namespace interblock::detail
