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
// Where an array is used in place and only piece by piece, each piece has one reading at a time, with one writer. Such
// an array needs no more than a small record for each piece.
#pragma once

#include <optional>
#include <unordered_map>

#include <interblock/graph/model/edge_runs.hpp>
#include <interblock/graph/model/piece_runs.hpp>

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

/// The edges of a graph with arrays, and the versions that travel along them.
struct derived_edges {
  edge_runs<> ordering;     // the explicit ones come first
  edge_runs<> of_versions;  // which only bring a version of a staged piece
  u32 joins = 0;            // that were added
  data_versions versions;
};

template <class = on_use>
class data_edges : public derived_edges {
 public:
  /// `staged` has a bit for each array. If the tasks are `repeated`, none of them reads a staged piece at home that any
  /// writes, and the final versions are listed for every array that is written.
  data_edges(const graph_contents& source, u32 staged, evaluation how = evaluation::single)
      : source_(source), staged_(staged), is_repeated_(how == evaluation::repeated), runs_(source.arrays.size()) {
    make_piece_tables();
    ordering.reserve(source.tasks.size(), source.edges.size() + source.uses.size());
    links_.reserve(source.uses.size());
    if (staged != 0) {
      of_versions.reserve(source.tasks.size(), source.uses.size());
      versions.reading_of.assign(source.uses.size(), nobody);
    }
    for (const auto& [from, to] : source.edges) ordering.add(from, to);
    for (u32 task = 0; task < source.tasks.size(); ++task)
      has_piece_runs_ ? add_task(static_cast<task_id>(task)) : add_task_of_singles(static_cast<task_id>(task));
    for (u32 a = 0; a < source.arrays.size(); ++a) {
      if (is_repeated_ ? is_written(a) : is_staged(a) && !source.arrays[a].is_scratch) add_final_versions(a);
    }
    require_room();
  }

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

  /// Of the same pieces, since their last write.
  struct reader_list {
    u32 nodes = nobody;
    u32 count = 0;
  };

  struct single_piece {
    task_id writer = -1;
    reader_list readers;
  };

  struct reading {
    u32 first, count;
    u32 writers = nobody;      // a list of nodes
    reader_list readers = {};  // in a staged array only kept if the reading has initial values
    u32 number = nobody;       // among the readings of staged arrays
    bool reads_home = false;
    bool is_current = true;  // whether none of its pieces has been written since
  };

  [[nodiscard]] bool is_staged(u32 array) const { return (staged_ >> array & 1) != 0; }
  [[nodiscard]] bool is_written(u32 array) const { return (source_.written >> array & 1) != 0; }

  /// The records of single pieces must not take much more memory than the uses do.
  void make_piece_tables() {
    usize room = is_repeated_ ? 0 : 4 * source_.uses.size();
    for (u32 a = 0; a < source_.arrays.size(); ++a) {
      const u32 pieces = source_.arrays[a].pieces();
      if (!is_written(a)) continue;
      if (!is_staged(a) && (source_.ranged >> a & 1) == 0 && pieces <= room) {
        singles_[a].resize(pieces);
        room -= pieces;
      } else {
        runs_[a].emplace(pieces, piece_state{nobody, nobody, nobody});
        has_piece_runs_ = true;
      }
    }
  }

  void require_room() const {
    if (std::max({ordering.size() + of_versions.size(), links_.size(), versions.parts.size()}) > graph::max_edges ||
        source_.tasks.size() + source_.joins + joins > graph::max_nodes) {
      fail(errc::too_large, "the tasks' data gives the graph over 2^30 edges, or over 2^28 tasks and joins");
    }
  }

  [[gnu::always_inline]] void push(u32& list, u32 item) {
    const list_link link{item, std::exchange(list, static_cast<u32>(links_.size()))};
    links_.push_back(link);
  }

  template <class Visit>
  void for_each(u32 list, Visit visit) {
    for (; list != nobody; list = links_[list].next) visit(u32{links_[list].item});
  }

  /// Adds an edge from each node of a `list`.
  void connect(u32 list, task_id to, edge_runs<>& edges) {
    for_each(list, [&](u32 node) { edges.add_if_new(static_cast<task_id>(node), to); });
  }

  /// Replaces the nodes of a `list` by a join of them.
  void join(u32& list, edge_runs<>& edges) {
    const task_id id = first_join + source_.joins + static_cast<task_id>(joins++);
    connect(std::exchange(list, nobody), id, edges);
    push(list, id);
  }

  [[gnu::always_inline]] void add_reader(reader_list& readers, task_id task) {
    push(readers.nodes, task), ++readers.count;
  }

  /// The list of the nodes that a writer must wait for.
  u32 close(reader_list& readers) {
    if (readers.count > most_direct_edges) join(readers.nodes, ordering), readers.count = 1;
    return readers.nodes;
  }

  /// A task may write what it reads, and must not wait for itself. So it joins a reading only after its writes.
  void add_task(task_id task) {
    const data_use* const uses = source_.uses.begin();
    u32 writes[most_operands], found[most_operands];
    u32* writes_end = writes;
    u32* found_end = found;
    for (u32 index = source_.tasks[task].first_use, end = source_.tasks[task].end_use(); index != end; ++index) {
      const data_use& use = uses[index];
      if (use.repeats != 0 || !is_written(use.array)) continue;
      if (use.overall != use_mode::reads) *writes_end++ = index;
      if (large_vector<single_piece>& pieces = singles_[use.array]; !pieces.empty()) {
        if (use.overall == use_mode::reads) add_single_read(pieces[use.first], task);
      } else if (use.overall == use_mode::reads || (use.overall == use_mode::updates && is_staged(use.array))) {
        *found_end++ = add_read(index);
      }
    }
    for (const u32 index : node_range{writes, writes_end}) {
      large_vector<single_piece>& pieces = singles_[uses[index].array];
      pieces.empty() ? add_write(index) : add_single_write(pieces[uses[index].first], task);
    }
    for (const u32 index : node_range{found, found_end}) {
      if (reading& read = readings_[index]; read.reads_home) add_reader(read.readers, task);
    }
    require_room();
  }

  /// The same where no array has `piece_runs`. Each use then makes at most two edges, so their number cannot overflow.
  [[gnu::always_inline]] void add_task_of_singles(task_id task) {
    single_piece* written[most_operands];
    single_piece** written_end = written;
    const data_use* const end = source_.uses.begin() + source_.tasks[task].end_use();
    for (const data_use* use = source_.uses.begin() + source_.tasks[task].first_use; use != end; ++use) {
      large_vector<single_piece>& pieces = singles_[use->array];
      if (use->repeats != 0 || pieces.empty()) continue;
      use->overall == use_mode::reads ? add_single_read(pieces[use->first], task)
                                      : void(*written_end++ = &pieces[use->first]);
    }
    for (single_piece** piece = written; piece != written_end; ++piece) add_single_write(**piece, task);
  }

  /// Single pieces do not overlap in part, so the task does not also write this one.
  [[gnu::always_inline]] void add_single_read(single_piece& piece, task_id task) {
    if (piece.writer >= 0) ordering.add_if_new(piece.writer, task);
    add_reader(piece.readers, task);
  }

  [[gnu::always_inline]] void add_single_write(single_piece& piece, task_id task) {
    if (piece.readers.count != 0) connect(close(piece.readers), task, ordering);
    if (piece.writer >= 0) ordering.add_if_new(piece.writer, task);
    piece = {task, {}};
  }

  /// Returns the reading.
  u32 add_read(u32 index) {
    const data_use& use = source_.uses[index];
    const bool staged = is_staged(use.array);
    const u32 found = reading_for(use);
    connect(readings_[found].writers, static_cast<task_id>(use.task), staged ? of_versions : ordering);
    if (staged) versions.reading_of[index] = readings_[found].number;
    return found;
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
    if (writers > most_direct_edges) join(made.writers, staged ? of_versions : ordering);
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
        const u32 readers = close(read.readers);
        staged ? for_each(readers, [&](u32 node) { push(state.home_readers, node); })
               : connect(readers, task, ordering);
      });
      if (staged && is_initial && !is_repeated_ && use.overall == use_mode::updates) push(state.home_readers, use.task);
      if (!staged && !is_initial) ordering.add_if_new(static_cast<task_id>(source_.uses[state.writer].task), task);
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
      connect(state.home_readers, task, ordering);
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
  bool has_piece_runs_ = false;
  // By array. One that some task writes has either of these.
  large_vector<single_piece> singles_[most_arrays];
  std::vector<std::optional<piece_runs<piece_state>>> runs_;
  large_vector<list_link> links_;
  large_vector<reading> readings_;
  std::unordered_map<u64, u32> ranges_;  // the latest reading of each range, by [array | first 29 | count 29]
};

}  // namespace interblock::detail
