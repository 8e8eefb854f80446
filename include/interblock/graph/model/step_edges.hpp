// Derives the edges of a graph that runs step after step, among them those that lead from one step into a later one.
//
// Every step has the same tasks, so the second step depends on the first as any step does on the one before. The
// derivation of graph/model/data_edges.hpp therefore runs over two steps in a row, and the edges into the second are
// the result. Those that come from the first get a delay of 1. A read with a delay sees the pieces as a step has left
// them. So it is derived as a task of its own behind both steps, and its delay is added to the edges into that task.
//
// Nothing here keeps a step from overwriting what the library has saved of an earlier one. The window of
// graph/run/step_walk.cuh does that.
#pragma once

#include <interblock/graph/model/data_edges.hpp>

namespace interblock::detail {

/// In step s, the node `to` comes after what the node `from` did in step s - `delay`.
struct delayed_edge {
  task_id from;
  task_id to;
  u32 delay;
  bool orders;  // otherwise it only brings a version of a staged piece
};

/// What a step needs of the steps before it.
struct step_links {
  std::vector<delayed_edge> edges;
  u32 longest_delay = 1;
  u32 read_delays[most_arrays] = {};  // by array: how many steps back the library must keep its values
  std::vector<bool> is_last_writer;   // by use: whether it writes some piece for the last time in a step
  u32 partly_written = 0;             // a bit for each array with some pieces that no task writes
  task_id cancel_join = -1;           // of the tasks that may cancel, if there are any
};

/// Its `derived_edges` are those that have no delay.
template <class = on_use>
class step_edges : public derived_edges {
 public:
  /// The arguments are those of `data_edges`.
  step_edges(const graph_contents& source, u32 staged)
      : source_(source), tasks_(static_cast<u32>(source.tasks.size())), staged_(staged) {
    unroll();
    const data_edges<> derived{unrolled_, staged, evaluation::repeated};
    joins = derived.joins;
    take_explicit_edges();
    take_derived_edges(derived);
    take_versions(derived);
  }

  step_links links;

 private:
  /// A task of the unrolled graph, or a join that was derived there, as a node of the source.
  struct origin {
    task_id node;
    u32 step;  // 0 or 1; a delayed read counts as that many steps behind step 1
  };

  /// Leaves out the uses for which another stands.
  void unroll() {
    unrolled_.arrays = source_.arrays;
    unrolled_.joins = source_.joins;
    unrolled_.written = source_.written;
    for (u32 step = 0; step < 2; ++step) {
      for (const stored_task& task : source_.tasks) add_unrolled(task.first_use, task.end_use(), /*delayed=*/false);
    }
    for (u32 index = 0; index < source_.uses.size(); ++index) {
      if (source_.uses[index].repeats != 0 || source_.uses[index].delay == 0) continue;
      delayed_reads_.push_back(index);
      add_unrolled(index, index + 1, /*delayed=*/true);
    }
  }

  /// Adds a task with those of some uses of the source that are `delayed`, or with those that are not.
  void add_unrolled(u32 first, u32 end, bool delayed) {
    stored_task task{0, 0, 0, 0, static_cast<u32>(unrolled_.uses.size())};
    for (u32 index = first; index != end; ++index) {
      data_use use = source_.uses[index];
      if (use.repeats != 0 || (use.delay != 0) != delayed) continue;
      use.task = static_cast<u32>(unrolled_.tasks.size());
      unrolled_.uses.push_back(use);
      use_origins_.push_back(index);
      ++task.operands;
    }
    unrolled_.tasks.push_back(task);
  }

  [[nodiscard]] origin origin_of(task_id id) const {
    if (id >= first_join) return {id, join_steps_[id - first_join - source_.joins]};
    const auto task = static_cast<u32>(id);
    if (task < 2 * tasks_) return {static_cast<task_id>(task % tasks_), task / tasks_};
    const data_use& read = source_.uses[delayed_reads_[task - 2 * tasks_]];
    return {static_cast<task_id>(read.task), 1U + read.delay};
  }

  /// A task's steps run on one block in order, so it needs no ordering edge to itself.
  void add(const delayed_edge& edge) {
    links.longest_delay = std::max(links.longest_delay, edge.delay);
    if (edge.delay == 0) {
      (edge.orders ? ordering : of_versions).add(edge.from, edge.to);
    } else if (edge.from != edge.to || edge.to >= first_join) {
      links.edges.push_back(edge);
    }
  }

  void take_explicit_edges() {
    auto delayed = source_.delays.begin();
    for (u32 i = 0; i < source_.edges.size(); ++i) {
      const u32 steps = delayed != source_.delays.end() && delayed->first == i ? delayed++->second : 0;
      require_within("in a graph with arrays, a delay of", {"steps", steps, 0, most_data_delay});
      add({source_.edges[i].from, source_.edges[i].to, steps, true});
    }
    if (source_.cancelling.empty()) return;
    links.cancel_join = first_join + source_.joins + static_cast<task_id>(joins++);
    for (const task_id task : source_.cancelling) ordering.add(task, links.cancel_join);
  }

  /// A derived join belongs to the step of its latest member, so that as a rule its members' edges have no delay.
  void take_derived_edges(const data_edges<>& derived) {
    join_steps_.resize(derived.joins);
    const auto find_step = [&](task_id from, task_id to) {
      if (to < first_join) return;
      u32& step = join_steps_[to - first_join - source_.joins];
      step = std::max(step, origin_of(from).step);
    };
    derived.ordering.for_each(find_step), derived.of_versions.for_each(find_step);
    const auto take = [&](origin from, origin to, bool orders) {
      if (to.step != 0 || to.node >= first_join) add({from.node, to.node, to.step - from.step, orders});
    };
    derived.ordering.for_each([&](task_id from, task_id to) { take(origin_of(from), origin_of(to), true); });
    derived.of_versions.for_each([&](task_id from, task_id to) { take(origin_of(from), origin_of(to), false); });
  }

  [[nodiscard]] version_part part_of_source(version_part part) const {
    if (part.use == nobody) return part;
    return {use_origins_[part.use], part.first, part.count, unrolled_.uses[part.use].task < tasks_ ? 1U : 0U};
  }

  void take_versions(const data_edges<>& derived) {
    versions.part_starts = derived.versions.part_starts;
    large_vector<u8> reading_delays(versions.part_starts.size());
    for (u32 reading = 0; reading + 1 < versions.part_starts.size(); ++reading) {
      for (u32 i = versions.part_starts[reading]; i < versions.part_starts[reading + 1]; ++i)
        reading_delays[reading] |= versions.parts.emplace_back(part_of_source(derived.versions.parts[i])).delay;
    }
    if (staged_ != 0) versions.reading_of.assign(source_.uses.size(), nobody);
    for (u32 index = 0; index < unrolled_.uses.size(); ++index) {
      const data_use& use = unrolled_.uses[index];
      if (use.task < tasks_ || (source_.written >> use.array & 1) == 0) continue;
      const u32 reading = staged_ == 0 ? nobody : derived.versions.reading_of[index];
      if (reading != nobody) versions.reading_of[use_origins_[index]] = reading;
      u32& longest = links.read_delays[use.array];
      longest = std::max<u32>(longest, use.delay + (reading == nobody ? 0 : reading_delays[reading]));
      links.longest_delay = std::max(links.longest_delay, longest);
    }

    links.is_last_writer.resize(source_.uses.size());
    u32 pieces[most_arrays] = {};  // by array: how many are written
    for (const version_part& last : derived.versions.finals) {
      const u32 array = unrolled_.uses[last.use].array;
      links.is_last_writer[use_origins_[last.use]] = true;
      pieces[array] += last.count;
      // A burst finds its initial values through the final versions.
      if ((staged_ >> array & 1) != 0 && (!source_.arrays[array].is_scratch || links.read_delays[array] != 0))
        versions.finals.push_back(part_of_source(last));
    }
    for (u32 a = 0; a < source_.arrays.size(); ++a)
      links.partly_written |= pieces[a] != source_.arrays[a].pieces() ? 1U << a : 0;
  }

  const graph_contents& source_;
  u32 tasks_;
  u32 staged_;
  graph_contents unrolled_;          // has only what `data_edges` reads
  large_vector<u32> use_origins_;    // by use of the unrolled graph: the use of the source
  large_vector<u32> delayed_reads_;  // by task behind the two steps: the use of the source
  large_vector<u32> join_steps_;     // by derived join
};

}  // namespace interblock::detail
