// One task graph over all PEs.
#include <random>

#include "../support/pes.cuh"

namespace pe_graphs {

struct handles {
  ib::array<unsigned> slices;      // the last is short
  ib::array<unsigned char> bytes;  // in rows and columns
  ib::matrix<unsigned> tiles;      // ragged in both directions
  ib::array<unsigned> inputs;      // which no task writes
  ib::array<unsigned> weights;     // replicated
};

__host__ __device__ unsigned weighed(unsigned value, int row, int column) {
  return value * (31 * row + 7 * column + 1);
}

template <class Operand, class Visit>
__device__ void for_each_element(const Operand& operand, int first, int step, Visit visit) {
  for (int i = first; i < operand.size(); i += step) visit(operand[i], operand.first() + i, 0);
}

template <class T, class Visit>
__device__ void for_each_element(const ib::matrix_operand<T>& tile, int first, int step, Visit visit) {
  for (int i = first; i < tile.rows() * tile.columns(); i += step) {
    const int row = i % tile.rows();
    const int column = i / tile.rows();
    visit(tile(row, column), tile.first_row() + row, tile.first_column() + column);
  }
}

/// A task hashes all that it reads, with the places, and mixes that into all that it writes.
__global__ void mix(ib::pe_dataflow_ref flow, ib::array<unsigned> slices, ib::array<unsigned char> bytes,
                    ib::matrix<unsigned> tiles, ib::array<unsigned> inputs, ib::array<unsigned> weights) {
  __shared__ unsigned total;
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    if (block.thread_rank() == 0) total = task.word();
    unsigned sum = 0;
    const auto read = [&](const auto& data) {
      for (int i = 0; i < task.count_reads(data); ++i) {
        for_each_element(task.reads(data, i), block.thread_rank(), block.size(),
                         [&](unsigned value, int row, int column) { sum += weighed(value, row, column); });
      }
    };
    const auto write = [&](const auto& data) {
      for (int i = 0; i < task.count_writes(data); ++i) {
        for_each_element(task.writes(data, i), block.thread_rank(), block.size(),
                         [&](auto& value, int row, int column) { value = weighed(total, row, column); });
      }
      for (int i = 0; i < task.count_updates(data); ++i) {
        for_each_element(task.updates(data, i), block.thread_rank(), block.size(),
                         [&](auto& value, int /*row*/, int /*column*/) { value = 3 * value + total; });
      }
    };
    read(inputs), read(weights);  // before the wait, since no task writes them
    task.wait(block);
    read(slices), read(bytes), read(tiles);
    atomicAdd(&total, sum);
    block.sync();
    write(slices), write(bytes), write(tiles);
    task.finish(block);
  }
}

/// An array as the host runs the tasks on it.
struct model {
  int rows, columns, piece_rows, piece_columns;
  std::vector<unsigned> values = std::vector<unsigned>(std::size_t{1} * rows * columns);
  unsigned mask = ~0U;

  [[nodiscard]] int across() const { return (columns + piece_columns - 1) / piece_columns; }
  [[nodiscard]] int pieces() const { return (rows + piece_rows - 1) / piece_rows * across(); }

  template <class Visit>
  void for_each_element(int first, int count, Visit visit) {
    for (int i = 0; i < rows * columns; ++i) {
      const int piece = i / columns / piece_rows * across() + i % columns / piece_columns;
      if (piece >= first && piece < first + count) visit(values[i], i / columns, i % columns), values[i] &= mask;
    }
  }
};

class random_graph {
 public:
  // On a GPU a slice is larger than a block's room for staging.
  static constexpr int slice = test::scaled(9001, 3);
  static constexpr int tile = test::scaled(16, 2);

  random_graph(unsigned seed, int pes) : random_(seed), where(graph, pes) {
    const auto anywhere = [&](int /*i*/, int /*j*/) { return below(pes); };
    where.place(all.slices, anywhere);
    where.place(all.bytes, ib::block_cyclic{pes});
    seed % 2 == 0 ? where.place(all.tiles, anywhere)
                  : where.place(all.tiles, ib::block_cyclic{2 - pes % 2, pes / (2 - pes % 2)});
    where.place(all.inputs, [&](int i) { return i / 2 % pes; });
    where.replicate(all.weights);
    for (model& array : now) {
      for (unsigned& value : array.values) value = random_() & array.mask;
    }
    for (int task = 0; task < test::scaled(60, 24); ++task) add_task();
  }

  /// Runs the tasks once, on the host.
  void run() {
    for (const auto& task : tasks_) task();
  }

  std::vector<model> now = {{11 * slice + 1, 1, slice, 1},
                            {12, 1, 1, 1, std::vector<unsigned>(12), 0xFF},
                            {3 * tile - 1, 3 * tile + 1, tile, tile},
                            {6, 1, 1, 1},
                            {4, 1, 1, 1}};
  ib::graph graph;
  handles all{graph.vector<unsigned>(now[0].rows, slice, "slices"), graph.data<unsigned char>(4, 3, "bytes"),
              graph.matrix<unsigned>(now[2].rows, now[2].columns, tile, tile, "tiles"),
              graph.data<unsigned>(6, "inputs"), graph.data<unsigned>(4, "weights")};

 private:
  struct pieces {
    int array, first, count;
  };

  int below(int bound) { return static_cast<int>(random_() % bound); }

  [[nodiscard]] ib::piece named(pieces of) const {
    if (of.array == 2)
      return of.count == 1 ? all.tiles(of.first / now[2].across(), of.first % now[2].across()) : all.tiles.all();
    if (of.array == 1) return all.bytes.range(of.first, of.count);
    return (of.array == 0 ? all.slices : of.array == 3 ? all.inputs : all.weights).range(of.first, of.count);
  }

  pieces any_read(pieces written) {
    const int array = below(5);
    const int size = now[array].pieces();
    const int first = below(size);
    if (array == written.array || below(2) == 0) return {array, first, 1};
    return array == 2 || below(4) == 0 ? pieces{array, 0, size} : pieces{array, first, 1 + below(size - first)};
  }

  void add_task() {
    pieces out{below(3), 0, 1};
    out.first = below(now[out.array].pieces());
    const bool updates = below(2) == 0;
    std::vector<pieces> in(below(4));
    std::vector<ib::piece> reads;
    reads.reserve(in.size());
    for (pieces& one : in) reads.push_back(named(one = any_read(out)));
    std::vector<ib::task_id> earlier;
    if (graph.size() > 2 && below(4) == 0)
      earlier = {below(graph.size()), graph.join({below(graph.size()), below(graph.size())})};
    const unsigned word = random_();
    const auto add = [&](const auto& use) { graph.add(ib::reads(reads), use, ib::word(word), ib::after(earlier)); };
    add(updates ? ib::updates(named(out)) : ib::writes(named(out)));
    tasks_.emplace_back([this, in, out, updates, word] {
      unsigned total = word;
      for (const pieces& one : in)
        now[one.array].for_each_element(one.first, one.count,
                                        [&](unsigned value, int i, int j) { total += weighed(value, i, j); });
      now[out.array].for_each_element(out.first, 1, [&](unsigned& value, int i, int j) {
        value = updates ? 3 * value + total : weighed(total, i, j);
      });
    });
  }

  std::mt19937 random_;
  std::vector<std::function<void()>> tasks_;

 public:
  ib::distribution where;
};

template <class T>
std::vector<T> share_of(const random_graph& made, const ib::array<T>& data, const model& whole, int pe) {
  std::vector<T> own(made.where.local_size(data, pe));
  for (int i = 0; i < whole.rows; ++i) {
    if (const ib::location at = made.where.locate(data, i); at.pe == pe) own.at(at.row) = whole.values[i];
  }
  return own;
}

void expect_serial_result(const ib::pe_memory& heap, unsigned seed, std::size_t copy_bytes, bool by_rows) {
  const int pe = heap.pe();
  random_graph made{seed, heap.pes()};
  const handles& all = made.all;
  const long long rows = made.where.local_rows(all.tiles, pe) + (by_rows ? 0 : 3);
  const long long columns = made.where.local_columns(all.tiles, pe) + (by_rows ? 3 : 0);
  const auto own_tiles = [&] {
    std::vector<unsigned> own(rows * columns + 1);  // never the size of the whole matrix, which is refused
    made.now[2].for_each_element(0, made.now[2].pieces(), [&](unsigned value, int i, int j) {
      const ib::location at = made.where.locate(all.tiles, i, j);
      if (at.pe == pe) own.at(by_rows ? at.row * columns + at.column : at.column * rows + at.row) = value;
    });
    return own;
  };
  const example::stream stream;
  const ib::buffer<unsigned> slices{share_of(made, all.slices, made.now[0], pe), stream};
  const ib::buffer<unsigned char> bytes{share_of(made, all.bytes, made.now[1], pe), stream};
  const ib::buffer<unsigned> tiles{own_tiles(), stream};
  const ib::buffer<unsigned> inputs{share_of(made, all.inputs, made.now[3], pe), stream};
  const ib::buffer<unsigned> weights{made.now[4].values, stream};
  ib::pe_dataflow_options options;
  options.copy_bytes = copy_bytes;
  const ib::pe_dataflow flow{made.graph, made.where, heap, stream, options};
  const auto direct = [&] {
    flow.launch(mix, test::scaled(96, 2), stream, all.slices.bind(slices), all.bytes.bind(bytes),
                by_rows ? all.tiles.bind(tiles, ib::row_major{columns}) : all.tiles.bind(tiles, ib::column_major{rows}),
                all.inputs.bind(inputs), all.weights.bind(weights));
    made.run();
  };
  direct();
  example::captured{stream, direct}();
  EXPECT_EQ(flow.cancelled(stream).has_value(), false);
  EXPECT_TRUE(slices.read(stream) == share_of(made, all.slices, made.now[0], pe)) << seed;
  EXPECT_EQ(bytes.read(stream), share_of(made, all.bytes, made.now[1], pe)) << seed;
  EXPECT_EQ(tiles.read(stream), own_tiles()) << seed;
}

TEST(PeDataflow, GivesTheSerialResult) {
  test::on_pes(
      [](const ib::pe_memory& heap) {
        for (unsigned seed = 0; seed < 4; ++seed)
          expect_serial_result(heap, seed + 4 * heap.pes(), seed < 2 ? std::size_t{1} << 30 : 0, seed % 3 == 0);
      },
      1);
}

enum class job : std::uint8_t { count, cancel, slip, leave, lose_first_thread };

/// Each task counts on from what it reads. A warp waits in the block's place.
__global__ void count_on(ib::pe_dataflow_ref flow, ib::array<int> x) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    if (task.kind<job>() == job::leave) break;
    if (task.wait(block.warp()) && test::is_last(block)) {
      *task.updates(x) = task.count_reads(x) == 0 ? 1 : *task.reads(x, task.kind<job>() == job::slip ? 1 : 0) + 1;
      if (task.kind<job>() == job::cancel) task.cancel(-task.id());
    }
    task.finish(block);
    if (task.kind<job>() == job::lose_first_thread && block.thread_rank() == 0) return;
  }
}

/// Two chains, whose tasks alternate, and go round the PEs.
struct two_chains {
  static constexpr int tasks = 12;

  two_chains(int pes, job special) : where(graph, pes) {
    where.place(x, [&](int i) { return (i / 2 + i % 2) % pes; });
    for (int i = 0; i < tasks; ++i) {
      const std::vector<ib::piece> before(i < 2 ? 0 : 1, x(std::max(i - 2, 0)));
      const job kind = i == 5 || i == 8 ? special : job::count;
      kind == job::cancel ? graph.add(kind, ib::reads(before), ib::updates(x(i)), ib::may_cancel)
                          : graph.add(kind, ib::reads(before), ib::updates(x(i)));
    }
  }

  ib::graph graph;
  ib::array<int> x = graph.data<int>(tasks, "x");
  ib::distribution where;
};

TEST(PeDataflow, CancelsOnAllPes) {
  test::on_pes([](const ib::pe_memory& heap) {
    const two_chains made{heap.pes(), job::cancel};
    const ib::pe_dataflow flow{made.graph, made.where, heap, nullptr};
    const ib::buffer<int> x(made.where.local_size(made.x, heap.pe()), nullptr);
    for (int launch = 0; launch < 2; ++launch) {
      flow.launch(count_on, test::scaled(64, 2), nullptr, made.x.bind(x));
      const ib::cancellation found = flow.cancelled(nullptr).value_or(ib::cancellation{});
      EXPECT_EQ(std::pair(found.task, found.value), std::pair(5, -5));
    }
    const std::vector<int> values = x.read(nullptr);
    for (const int i : {0, 1, 2, 3, 4, 7, 9, 11}) {
      const ib::location at = made.where.locate(made.x, i);
      if (at.pe != heap.pe()) continue;
      EXPECT_EQ(values[at.row], i < 5 ? i / 2 + 1 : 0) << i;
    }
  });
}

TEST(PeDataflow, ReportsATaskOnAllPes) {
  test::on_pes(
      [](const ib::pe_memory& heap) {
        for (const auto& [kind, words] : {std::pair{job::slip, "operand 1 of those that it reads in \"x\""},
                                          {job::leave, "left it early"},
                                          {job::lose_first_thread, "left it early"}}) {
          const two_chains made{heap.pes(), kind};
          ib::pe_dataflow flow{made.graph, made.where, heap, nullptr, test::with_limits<ib::pe_dataflow_options>()};
          const ib::buffer<int> x(made.where.local_size(made.x, heap.pe()), nullptr);
          flow.launch(count_on, 2, nullptr, made.x.bind(x));
          EXPECT_TRUE(test::refuses(ib::errc::fault, {"task ", words}, [&] { flow.check(nullptr); }));
          flow.reset(nullptr);
        }
      },
      1);
}

__global__ void do_nothing(ib::pe_dataflow_ref flow, ib::matrix<int> /*m*/, bool skips_loop) {
  auto block = ib::enter(flow);
  if (skips_loop) return;
  for (auto task : flow.tasks(block)) task.wait(block), task.finish(block);
}

TEST(PeDataflow, RefusesPesThatDisagree) {
  test::on_pes(
      [](const ib::pe_memory& heap) {
        ib::graph graph;
        const auto m = graph.matrix<int>(2, 2, 1, 1);
        ib::distribution where{graph, heap.pes()};
        where.place(m, ib::block_cyclic{2});
        graph.add(ib::reads(m(0, 0)), ib::updates(m(1, 1)));
        ib::pe_dataflow flow{graph, where, heap, nullptr, test::with_limits<ib::pe_dataflow_options>()};
        const ib::buffer<int> memory(5, nullptr);
        const ib::buffer<int> whole(4, nullptr);
        for (const auto& bound : {m.bind(whole, ib::column_major{2}), m.bind(whole.data(), ib::column_major{2})}) {
          EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"only its share"},
                                    [&] { flow.launch(do_nothing, 1, nullptr, bound, false); }));
        }
        for (const bool skips : {false, true}) {
          flow.launch(do_nothing, 1, nullptr,
                      heap.pe() == 1 ? m.bind(memory, ib::row_major{2}) : m.bind(memory, ib::column_major{2}), skips);
          EXPECT_TRUE(test::refuses(ib::errc::fault, {skips ? "skipped the loop" : "in another order"},
                                    [&] { flow.check(nullptr); }));
          flow.reset(nullptr);
        }
        graph.add(ib::updates(m(0, heap.pe() == 1 ? 1 : 0)));
        EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"PE 1 has another graph"},
                                  [&] { const ib::pe_dataflow other{graph, where, heap, nullptr}; }));
      },
      1);
}

}  // namespace pe_graphs
