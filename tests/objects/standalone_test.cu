// An object that owns its workspace.
#include "../support/objects.cuh"

namespace {
namespace standalone {

__global__ void count_in_cells(ib::standalone_ref<ib::cells<int>> cells, int absent, int* last) {
  auto block = ib::enter(cells);
  if (block.rank() == absent) return;
  const int mine = block.rank() == 0 ? 1 : cells.get(block, block.rank() - 1) + 1;
  cells.put(block, block.rank(), mine);
  if (block.rank() + 1U == gridDim.x && block.thread_rank() == 0) *last = mine;
}

__global__ void count_in_chain(ib::standalone_ref<ib::chain<int>> chain, int* last) {
  auto link = ib::enter(chain);
  const int mine = link.rank() == 0 ? 1 : link.receive() + 1;
  link.send(mine);
  if (link.rank() + 1U == gridDim.x && link.thread_rank() == 0) *last = mine;
}

__global__ void count_in_team(ib::standalone_ref<ib::barriers> barriers, int* last) {
  auto block = ib::enter(barriers);
  const int all = barriers.join(block).sum(1);
  if (block.rank() == 0 && block.thread_rank() == 0) *last = all;
}

__global__ void count_in_queue(ib::standalone_ref<ib::work_queue<int>> queue, int* last) {
  auto block = ib::enter(queue);
  if (block.rank() == 0) queue.producer(block).push(1);
  for (auto batch : queue.batches(block)) atomicAdd(last, batch.has_item() ? batch.item() : 0);
}

TEST(Standalone, NeedsNoLayoutAndGetsWhatItsObjectNeeds) {
  test::on_each_schedule(
      [] {
        const cudaStream_t stream = test::stream();
        const ib::standalone<ib::cells<int>> cells{20, stream};
        for (const int blocks : {20, 7}) {
          EXPECT_EQ(
              test::computed<int>([&](int* last) { cells.launch(count_in_cells, {blocks, 8}, stream, -1, last); }),
              blocks);
        }
        const ib::standalone<ib::chain<int>> chain{24, stream};
        EXPECT_EQ(
            test::computed<int>([&](int* last) { ib::launch(count_in_chain, {24, 8}, stream, chain.ref(), last); }),
            24);
        const int blocks = test::fitting(count_in_team, 8, 6);
        const ib::standalone<ib::barriers> barriers{{1, blocks}, stream};
        EXPECT_EQ(test::computed<int>([&](int* last) { barriers.launch(count_in_team, {blocks, 8}, stream, last); }),
                  blocks);
        const ib::standalone<ib::work_queue<int>> queue{16, stream};
        EXPECT_EQ(test::computed<int>([&](int* last) { queue.launch(count_in_queue, {3, 8}, stream, last); }), 8);
      },
      1);
}

TEST(Standalone, ReportsAndRecovers) {
  ib::standalone<ib::cells<int>> cells{4, test::stream(), test::with_limit(test::milliseconds{20})};
  const ib::buffer<int> last(1, test::stream());
  cells.launch(count_in_cells, {4, 8}, test::stream(), 2, last.data());
  EXPECT_TRUE(test::mentions(test::report_of(cells).text(), {"\"cells #0\": rank 3", "waits for element 2"}));
  EXPECT_TRUE(cells.poll().has_value());
  cells.reset(test::stream());
  cells.launch(count_in_cells, {4, 8}, test::stream(), -1, last.data());
  cells.check(test::stream());
  EXPECT_EQ(last.read(test::stream()).front(), 4);
}

using int_cells = ib::standalone_ref<ib::cells<int>>;

struct wrapped {
  int_cells cells;
};

__global__ void take_two(int_cells /*one*/, int_cells /*other*/) {}

__global__ void hide_one(int_cells one, wrapped other, int* found) {
  auto block = ib::enter(one);
  one.put(block, 0, 42);
  *found = other.cells.try_get(block, 0).ok ? 1 : 0;
}

template <class Owner, class = void>
constexpr bool gives_handle = false;
template <class Owner>
constexpr bool gives_handle<Owner, decltype(void(std::declval<Owner>().ref()))> = true;
static_assert(gives_handle<ib::standalone<ib::counters>&> && !gives_handle<ib::standalone<ib::counters>>);

TEST(Standalone, TwoThatAreAlikeAreNeverTakenForOne) {
  const ib::standalone<ib::cells<int>> one{1, test::stream(), test::with_limit(test::milliseconds{20})};
  const ib::standalone<ib::cells<int>> other{1, test::stream()};
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"one workspace", "one layout"},
                            [&] { one.launch(take_two, {1, 1}, test::stream(), other.ref()); }));
  const ib::buffer<int> found(1, test::stream());
  one.launch(hide_one, {1, 1}, test::stream(), wrapped{other.ref()}, found.data());
  EXPECT_EQ(test::report_of(one).causes.at(0).kind, ib::fault_kind::foreign_workspace);
  EXPECT_EQ(found.read(test::stream()).front(), 0);
}

/// The codes come from a hash of each primitive's name.
TEST(Interpreters, EachHasCodesOfItsOwn) {
  int families = 0;
  for (ib::detail::u32 family = 0; family < 1U << 16; ++family) {
    ib::detail::fault_record record;
    record.code = family << 8;
    const int found = ib::detail::interpreter::explain(record);
    EXPECT_LE(found, family == 0 ? 0 : 1) << "rename one of the primitives with the codes from " << record.code;
    families += found;
  }
  EXPECT_GE(families, 14);
}

}  // namespace standalone
}  // namespace
