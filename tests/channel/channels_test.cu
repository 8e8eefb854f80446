// Channels between groups.
#include "../support/bulk_copy.cuh"
#include "../support/messages.cuh"

namespace {

using test::large_message;
using test::scaled;
using test::small_message;
using test::stream;

template <class Kind>
using ChannelsOf = testing::Test;
TYPED_TEST_SUITE(ChannelsOf, test::every_group, );

constexpr int messages_each = scaled(200, 7);

/// The members of the first block send to those of the second, each message by another verb. Before each, and before
/// closing, the sender writes a plain note.
template <class Kind, class T>
__global__ void use_each_verb(ib::workspace_ref ws, test::checks expect, ib::channels<T> channels, T* scratch,
                              int* notes) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    const int i = me % Kind::per_block;
    T* mine = scratch + me;
    int* note = notes + i * (messages_each + 1);
    if (me < Kind::per_block) {
      auto out = channels.sender(group, i);
      for (int n = 0; n <= messages_each; ++n) {
        if (test::is_last(group)) note[n] = n + 1;
        if (n == messages_each) break;
        if (n % 2 == 0) {
          mine->fill(group, n);
          expect(test::succeeds([&] { return out.send_from(mine); }));
        } else {
          out.claim()->fill(group, n);
          out.commit();
        }
      }
      return out.close();
    }
    auto in = channels.receiver(group, i);
    for (int n = 0; n <= messages_each; ++n) {
      const T* message = n % 3 == 0 ? in.peek() : in.receive_into(mine) ? mine : nullptr;
      expect(note[n] == n + 1 && (message != nullptr ? message->is(group, n) : n == messages_each));
      if (n % 3 == 0 && message != nullptr) in.pop();
    }
    expect(in.ended() && !in.try_receive_into(mine));
  });
}

template <class Kind, class T>
void check_each_verb() {
  const auto body = [] {
    for (const int capacity : {1, 3}) {
      test::rig rig;
      const auto channels = rig.add<ib::channels<T>>({Kind::per_block, capacity});
      const ib::buffer<T> scratch(2 * Kind::per_block, stream());
      for (int launch = 0; launch < capacity; ++launch) {
        const ib::buffer<int> notes(Kind::per_block * (messages_each + 1), stream());
        rig.run(use_each_verb<Kind, T>, {2, Kind::threads}, channels, scratch.data(), notes.data());
        rig.expect_success();
      }
    }
  };
  test::on_each_schedule(body, 1, 3);
}

TYPED_TEST(ChannelsOf, CarrySmallMessagesInOrder) { check_each_verb<TypeParam, small_message>(); }

TEST(Channels, CarryLargeMessagesInPlace) {
  check_each_verb<test::blocks, large_message>();
  check_each_verb<test::warps, large_message>();
}

/// Each member sends to the next and receives from the one before, by value.
template <class Kind>
__global__ void pass_round(ib::workspace_ref ws, test::checks expect, ib::channels<test::awkward> channels,
                           int* notes) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    const int members = static_cast<int>(channels.size());
    const int before = (me + members - 1) % members;
    auto out = channels.sender(group, me);
    auto in = channels.receiver(group, before);
    for (int n = 0; n < messages_each; ++n) {
      if (test::is_last(group)) notes[n * members + me] = 1;
      expect(test::succeeds([&] { return out.send(test::awkward{group.thread_rank() == 0 ? n + me : -1}); }));
      const auto message = in.receive();
      expect(message && message.value.is(n + before) && notes[n * members + before] == 1);
    }
    out.close();
    expect(!in.receive() && in.ended());
  });
}

TYPED_TEST(ChannelsOf, PassValuesRoundARing) {
  const auto body = [] {
    const int members = TypeParam::per_block * test::fitting(pass_round<TypeParam>, TypeParam::threads, scaled(500, 3));
    test::rig rig;
    const auto channels = rig.add<ib::channels<test::awkward>>({members, 2});
    const ib::buffer<int> notes(members * messages_each, stream());
    rig.run(pass_round<TypeParam>, test::grid_of<TypeParam>(members), channels, notes.data());
    rig.expect_success();
  };
  test::on_each_schedule(body, 1);
}

template <class T>
__global__ void try_both_ends(ib::workspace_ref ws, test::checks expect, ib::channels<T> channels, unsigned start) {
  __shared__ T mine;
  auto block = ib::enter(ws);
  auto out = channels.sender(block, 0);
  auto in = channels.receiver(block, 0);
  test::move_end(out, ib::detail::side::sender, start);
  test::move_end(in, ib::detail::side::receiver, start);
  block.sync();
  for (int n = 0; n < 10; n += 2) {
    expect(in.try_peek() == nullptr && !in.ended());
    for (int k = 0; k < 3; ++k) {
      mine.fill(block, n + k);
      expect(out.try_send_from(&mine) == (k < 2));
    }
    if (n == 8) out.close();  // though it is full
    for (int k = 0; k < 2; ++k) expect(in.try_receive_into(&mine) && mine.is(block, n + k));
  }
  expect(in.try_peek() == nullptr && in.ended());
}

TEST(Channels, HoldExactlyTheirCapacityAcrossEveryWrap) {
  test::rig rig;
  const auto small = rig.add<ib::channels<small_message>>({1, 2});
  const auto large = rig.add<ib::channels<large_message>>({1, 2});
  for (const unsigned start : test::short_of_edges) {
    rig.run(try_both_ends<small_message>, {1, 5}, small, start);
    rig.run(try_both_ends<large_message>, {1, 5}, large, start);
  }
  rig.expect_success();
}

struct alignas(16) page {
  static constexpr int size = scaled(4096, 260);
  int words[size];
};

/// The sender fills two messages in three by bulk copies. The receiver reads each both ways.
__global__ void copy_in_bulk(ib::workspace_ref ws, test::checks expect, ib::channels<page> channels, int count) {
  __shared__ page staged;
  auto block = ib::enter(ws);
  const auto each_word = [&](auto visit) {
    for (int i = block.thread_rank(); i < page::size; i += block.size()) visit(i);
  };
  if (block.rank() == 0) {
    auto out = channels.sender(block, 0);
    for (int r = 0; r < count; ++r) {
      page* slot = out.claim();
      each_word([&](int i) { (r % 3 == 0 ? slot : &staged)->words[i] = r; });
      block.sync();
      if (r % 3 != 0 && test::is_last(block)) test::bulk_store(slot, &staged, sizeof(page));
      out.commit();
    }
    return out.close();
  }
  auto in = channels.receiver(block, 0);
  int r = 0;
  for (; const page* slot = in.peek(); ++r) {
    if (test::is_last(block)) test::bulk_load(&staged, slot, sizeof(page), r);
    expect(slot->words[block.thread_rank()] == r);
    in.pop();
    each_word([&](int i) { expect(staged.words[i] == r); });
  }
  expect(r == count);
}

TEST(Channels, AreSafeForBulkCopiesInAndOut) {
  const auto body = [] {
    test::rig rig;
    rig.run(copy_in_bulk, {2, scaled(128, 4)}, rig.add<ib::channels<page>>({1, 2}), scaled(100'000, 7));
    rig.expect_success();
  };
  test::on_each_schedule(body, 2, 3);
}

using numbers = ib::channels<std::uint64_t, ib::message_only>;

/// Each thread of an even block streams to its twin in the next.
__global__ void stream_numbers(ib::workspace_ref ws, test::checks expect, numbers channels, std::uint64_t each) {
  auto block = ib::enter(ws);
  const std::uint64_t i = block.rank() / 2 * block.size() + block.thread_rank();
  std::uint64_t n = 0;
  if (block.rank() % 2 == 0) {
    auto out = channels.sender(block.thread(), i);
    while (n < each && out.send(i * each + n)) ++n;
    out.close();
  } else {
    auto in = channels.receiver(block.thread(), i);
    while (const auto message = in.receive()) expect(message.value == i * each + n++);
  }
  expect(n == each);
}

TEST(Channels, LoseRepeatAndReorderNoneOfABillionMessages) {
  const auto body = [] {
    constexpr int threads = scaled(64, 2);
    const int pairs = test::fitting(stream_numbers, threads, scaled(2048, 4)) / 2;
    test::rig rig;
    const auto channels = rig.add<numbers>({pairs * threads, 5});
    rig.run(stream_numbers, {2 * pairs, threads}, channels, scaled(1'000'000'000, 200) / (pairs * threads) + 1);
    rig.expect_success();
  };
  test::on_each_schedule(body, 3, 2);
}

}  // namespace
