// Derives the edges of a graph from the data that its tasks declare.
//
// The tasks are taken in the order of adding. For each piece the derivation knows the last writer, and who has read the
// piece since. An array is used in one of two ways, which the planner has chosen:
//
//     in place   Every task works on the user's memory, the array's *home*. A task comes after the last writer, and a
//                writer also after the readers. These are *ordering edges*, with a release and an acquire.
//     staged     Every writer makes a new *version* in shared memory, which travels to its readers. Only a reader must
//                wait, and needs no fence. The home is read for initial values, and gets the final version. So the only
//                ordering edges lead from the readers of an initial value to the piece's last writer.
//
// Tasks that read the same pieces between the same writes share a *reading*. If a reading has many writers or many
// readers, a join stands for them. So a stage that reads all of the stage before takes edges linear in the tasks.
#pragma once

#include <optional>
#include <unordered_map>

#include <interblock/graph/model/piece_runs.hpp>
#include <interblock/graph/model/topology.hpp>

namespace interblock::detail {

/// The most writers or readers of a reading that get edges of their own.
inline constexpr u32 most_direct_edges = 8;

/// Some pieces of a staged array, and the use that wrote them, or `nobody` for initial values.
struct version_part {
  u32 use;
  u32 first;
  u32 count;
  u32 delay = 0;  // 1 if that use wrote them in the step before
};

/// Whether a graph runs once in a launch, or step after step.
enum class evaluation : bool { single, repeated };

/// Where the operands of staged arrays come from, and which of their pieces are final.
struct data_versions {
  large_vector<version_part> parts;
  large_vector<u32> part_starts{0};  // by reading
  large_vector<u32> reading_of;      // by use, or `nobody` if it needs no earlier value; empty if no array is staged
  large_vector<version_part> finals;
};

template <class = on_use>
class data_edges {
 public:
  /// `staged` and `written` have a bit for each array. If the tasks are `repeated`, none of them reads a staged piece
  /// at home that any writes, and the final versions are listed for every array that is written.
  data_edges(const graph_contents& source, u32 written, u32 staged, evaluation how = evaluation::single)
      : edges(source.edges),
        source_(source),
        staged_(staged),
        is_repeated_(how == evaluation::repeated),
        runs_(source.arrays.size()) {
    for (u32 a = 0; a < source.arrays.size(); ++a) {
      if ((written >> a & 1) != 0) runs_[a].emplace(source.arrays[a].pieces(), piece_state{nobody, nobody, nobody});
    }
    edges.reserve(edges.size() + source.uses.size());
    links_.reserve(source.uses.size());
    if (staged != 0) versions.reading_of.assign(source.uses.size(), nobody);
    for (u32 first = 0, end = 0; first < source.uses.size(); first = end) {
      u32 count = 0;
      u32 uses[most_operands];
      for (; end < source.uses.size() && source.uses[end].task == source.uses[first].task; ++end) {
        if (source.uses[end].repeats == 0 && runs_[source.uses[end].array]) uses[count++] = end;
      }
      add_task(static_cast<task_id>(source.uses[first].task), {uses, uses + count});
    }
    for (u32 a = 0; a < source.arrays.size(); ++a) {
      if (is_repeated_ ? runs_[a].has_value() : is_staged(a) && !source.arrays[a].is_scratch) add_final_versions(a);
    }
    ordering_edges = edges.size();
    edges.insert(edges.end(), version_edges_.begin(), version_edges_.end());
    require_room();
  }

  large_vector<graph_edge> edges;  // the ordering edges come first, and among them the explicit ones
  usize ordering_edges = 0;
  u32 joins = 0;  // that were added
  data_versions versions;

 private:
  /// Lists share their tails, so that cutting a run copies no list.
  struct list_link {
    u32 item;
    u32 next;
  };

  struct piece_state {
    u32 writer;        // a use, or `nobody`
    u32 readings;      // a list of those since that write
    u32 home_readers;  // in a staged array: a list of the nodes that stand for the readers of the initial value
  };

  struct reading {
    u32 first, count;
    u32 writers = nobody;  // a list of nodes
    u32 readers = nobody;  // likewise; in a staged array only kept if the reading has initial values
    u32 reader_count = 0;
    u32 number = nobody;  // among the readings of staged arrays
    bool reads_home = false;
    bool is_current = true;  // whether none of its pieces has been written since
  };

  [[nodiscard]] bool is_staged(u32 array) const { return (staged_ >> array & 1) != 0; }

  void require_room() const {
    if (std::max({edges.size() + version_edges_.size(), links_.size(), versions.parts.size()}) > graph::max_edges ||
        source_.tasks.size() + source_.joins + joins > graph::max_nodes) {
      fail(errc::too_large, "the tasks' data gives the graph over 2^30 edges, or over 2^28 tasks and joins");
    }
  }

  void push(u32& list, u32 item) {
    links_.push_back({item, list});
    list = static_cast<u32>(links_.size() - 1);
  }

  template <class Visit>
  void for_each(u32 list, Visit visit) {
    for (; list != nobody; list = links_[list].next) visit(u32{links_[list].item});
  }

  /// Leaves out an edge that repeats one of the last few.
  static void connect(large_vector<graph_edge>& all, u32 from, task_id to) {
    if (from == static_cast<u32>(to)) return;
    for (auto edge = all.rbegin(); edge != all.rend() && edge->to == to && edge - all.rbegin() < 4; ++edge) {
      if (edge->from == static_cast<task_id>(from)) return;
    }
    all.push_back({static_cast<task_id>(from), to});
  }

  /// Replaces the nodes of a `list` by a join of them.
  void join(u32& list, large_vector<graph_edge>& all) {
    const task_id id = first_join + source_.joins + static_cast<task_id>(joins++);
    for_each(std::exchange(list, nobody), [&](u32 node) { connect(all, node, id); });
    push(list, id);
  }

  /// A task may write what it reads, and must not wait for itself. So it joins the readers only after its writes.
  void add_task(task_id task, node_range uses) {
    u32 found[most_operands];
    u32 count = 0;
    for (const u32 use : uses) {
      const bool staged = is_staged(source_.uses[use].array);
      const use_mode mode = source_.uses[use].overall;
      if (mode == use_mode::writes || (mode == use_mode::updates && !staged)) continue;
      const reading& read = readings_[found[count++] = reading_for(source_.uses[use])];
      for_each(read.writers, [&](u32 node) { connect(staged ? version_edges_ : edges, node, task); });
      if (staged) versions.reading_of[use] = read.number;
    }
    for (const u32 use : uses) {
      if (source_.uses[use].overall != use_mode::reads) add_write(use);
    }
    for (u32 i = 0; i < count; ++i) {
      if (reading& read = readings_[found[i]]; read.reads_home) push(read.readers, task), ++read.reader_count;
    }
    require_room();
  }

  /// Finds the current reading of these pieces, or makes it. A single piece is cheap to read anew, so its reading is
  /// sought only where it lies as a rule, at the front of the piece's list.
  u32 reading_for(const data_use& use) {
    piece_runs<piece_state>& runs = *runs_[use.array];
    runs.cut(use.first, use.end());
    const u32 list = runs[use.first].value.readings;
    u32 front = list == nobody ? nobody : links_[list].item;
    u32& latest = use.count == 1 ? front : latest_of_range(use);
    if (latest != nobody && readings_[latest].is_current && readings_[latest].count == use.count) return latest;
    return latest = add_reading(use);
  }

  u32& latest_of_range(const data_use& use) {
    return ranges_.try_emplace(u64{use.array} << 58 | u64{use.first} << 29 | use.count, nobody).first->second;
  }

  u32 add_reading(const data_use& use) {
    piece_runs<piece_state>& runs = *runs_[use.array];
    const bool staged = is_staged(use.array);
    const auto index = static_cast<u32>(readings_.size());
    reading made{use.first, use.count};
    u32 writers = 0;
    for (u32 at = use.first, previous = nobody; at != use.end(); at = runs[at].end) {
      const u32 writer = runs[at].value.writer;
      push(runs[at].value.readings, index);
      made.reads_home |= !staged || (writer == nobody && !is_repeated_);
      if (staged && at != use.first && writer == previous) {
        versions.parts.back().count += runs[at].end - at;
      } else if (staged) {
        versions.parts.push_back({writer, at, runs[at].end - at});
      }
      if (writer != nobody && writer != previous) push(made.writers, source_.uses[writer].task), ++writers;
      previous = writer;
    }
    if (writers > most_direct_edges) join(made.writers, staged ? version_edges_ : edges);
    if (staged) {
      made.number = static_cast<u32>(versions.part_starts.size() - 1);
      versions.part_starts.push_back(static_cast<u32>(versions.parts.size()));
    }
    readings_.push_back(made);
    return index;
  }

  void add_write(u32 index) {
    const data_use& use = source_.uses[index];
    const auto task = static_cast<task_id>(use.task);
    const bool staged = is_staged(use.array);
    piece_runs<piece_state>& runs = *runs_[use.array];
    runs.cut(use.first, use.end());
    for (u32 at = use.first; at != use.end(); at = runs[at].end) {
      piece_state& state = runs[at].value;
      const bool is_initial = state.writer == nobody;
      for_each(std::exchange(state.readings, nobody), [&](u32 item) {
        reading& read = readings_[item];
        read.is_current = false;
        if (staged && !is_initial) return;
        if (read.reader_count > most_direct_edges) join(read.readers, edges), read.reader_count = 1;
        for_each(read.readers, [&](u32 node) { staged ? push(state.home_readers, node) : connect(edges, node, task); });
      });
      if (staged && is_initial && !is_repeated_ && use.overall == use_mode::updates) push(state.home_readers, use.task);
      if (!staged && !is_initial) connect(edges, source_.uses[state.writer].task, task);
      state.writer = index;
    }
    if (!staged) runs.merge(use.first, use.end());  // the runs of a staged array differ in their home's readers
  }

  void add_final_versions(u32 array) {
    piece_runs<piece_state>& runs = *runs_[array];
    for (u32 at = 0; at != source_.arrays[array].pieces(); at = runs[at].end) {
      const piece_state state = runs[at].value;
      if (state.writer == nobody) continue;
      const auto task = static_cast<task_id>(source_.uses[state.writer].task);
      for_each(state.home_readers, [&](u32 node) { connect(edges, node, task); });
      if (versions.finals.empty() || versions.finals.back().use != state.writer ||
          versions.finals.back().first + versions.finals.back().count != at) {
        versions.finals.push_back({state.writer, at, 0});
      }
      versions.finals.back().count += runs[at].end - at;
    }
  }

  const graph_contents& source_;
  u32 staged_;
  bool is_repeated_;
  std::vector<std::optional<piece_runs<piece_state>>> runs_;  // by array, for those that some task writes
  large_vector<list_link> links_;
  large_vector<reading> readings_;
  std::unordered_map<u64, u32> ranges_;  // the latest reading of each range, by [array | first 29 | count 29]
  large_vector<graph_edge> version_edges_;
};

}  // namespace interblock::detail
