// Stream order and a flag form chains, while a kernel in another stream keeps running.
#include <cuda/atomic>

#include "gallery/gallery.hpp"

namespace {

using namespace gallery;

/// `neighbour` shares the flag's 8 bytes.
struct letter {
  int flag;
  int neighbour;
  int text;
  int copy;
  int done;
};

__device__ auto atomically(int& value) { return cuda::atomic_ref<int, cuda::thread_scope_device>{value}; }

__global__ void write_text(letter* mail) { mail->text = 5; }
__global__ void copy_text(letter* mail) { mail->copy = mail->text; }
__global__ void raise_flag(int* which, cuda::memory_order order) { atomically(*which).store(1, order); }

__global__ void await_flag(letter* mail, cuda::memory_order order, bool copies) {
  __nanosleep(100);
  while (atomically(mail->flag).load(order) == 0) {
  }
  if (copies) mail->copy = mail->text;
}

__global__ void write_raise_and_stay(letter* mail) {
  mail->text = 5;
  atomically(mail->flag).store(1, cuda::memory_order_release);
  while (peek(&mail->done) == 0) {
  }
}

/// `enqueue` gets the letter and two streams, and must have the text copied.
template <class Enqueue>
bool has_a_race(Enqueue enqueue) {
  const auto found = ib::sim::explore(
      [&] {
        const example::stream first;
        const example::stream second;
        const ib::buffer<letter> mail(1, first);
        cudaDeviceSynchronize();
        enqueue(mail.data(), first, second);
        cudaDeviceSynchronize();
        require(mail.read(first)[0].copy == 5, "not copied");
      },
      {20, {3}});
  if (!found.empty() && found[0].kind != kind::race) throw std::runtime_error(found[0].text);
  return !found.empty();
}

TEST(StreamOrder, AReleasePassesOnTheLaunchesBeforeIt) {
  const auto races_with = [](cuda::memory_order store, cuda::memory_order load) {
    return has_a_race([&](letter* mail, cudaStream_t writer, cudaStream_t reader) {
      ib::launch(await_flag, {1, 1}, reader, mail, load, true);
      ib::launch(write_text, {1, 1}, writer, mail);
      ib::launch(raise_flag, {1, 1}, writer, &mail->flag, store);
    });
  };
  EXPECT_FALSE(races_with(cuda::memory_order_release, cuda::memory_order_acquire));
  EXPECT_TRUE(races_with(cuda::memory_order_relaxed, cuda::memory_order_acquire));
  EXPECT_TRUE(races_with(cuda::memory_order_release, cuda::memory_order_relaxed));
}

TEST(StreamOrder, AReleaseDoesNotPassOnTheLaunchesAfterIt) {
  EXPECT_TRUE(has_a_race([](letter* mail, cudaStream_t writer, cudaStream_t reader) {
    ib::launch(await_flag, {1, 1}, reader, mail, cuda::memory_order_acquire, true);
    ib::launch(raise_flag, {1, 1}, writer, &mail->flag, cuda::memory_order_release);
    ib::launch(write_text, {1, 1}, writer, mail);
  }));
}

TEST(StreamOrder, ALaunchInheritsWhatThoseBeforeItAcquired) {
  const auto races_with = [](cuda::memory_order load) {
    return has_a_race([&](letter* mail, cudaStream_t writer, cudaStream_t reader) {
      ib::launch(write_raise_and_stay, {1, 1}, writer, mail);
      ib::launch(await_flag, {1, 1}, reader, mail, load, false);
      ib::launch(copy_text, {1, 1}, reader, mail);
      ib::launch(raise_flag, {1, 1}, reader, &mail->done, cuda::memory_order_relaxed);
    });
  };
  EXPECT_FALSE(races_with(cuda::memory_order_acquire));
  EXPECT_TRUE(races_with(cuda::memory_order_relaxed));
}

TEST(StreamOrder, AFillOrACopyMayRaiseTheFlag) {
  const auto races_with = [](bool by_copy, bool too_early) {
    return has_a_race([&](letter* mail, cudaStream_t writer, cudaStream_t reader) {
      const int one = 1;
      ib::launch(await_flag, {1, 1}, reader, mail, cuda::memory_order_acquire, true);
      if (!too_early) ib::launch(write_text, {1, 1}, writer, mail);
      by_copy ? cudaMemcpyAsync(&mail->flag, &one, sizeof one, cudaMemcpyHostToDevice, writer)
              : cudaMemsetAsync(&mail->flag, 1, sizeof one, writer);
      if (too_early) ib::launch(write_text, {1, 1}, writer, mail);
    });
  };
  for (const bool by_copy : {false, true}) {
    EXPECT_FALSE(races_with(by_copy, false));
    EXPECT_TRUE(races_with(by_copy, true));
  }
}

TEST(StreamOrder, AFillLeavesTheReleaseOfTheWordBesideIt) {
  EXPECT_FALSE(has_a_race([](letter* mail, cudaStream_t writer, cudaStream_t reader) {
    ib::launch(await_flag, {1, 1}, reader, mail, cuda::memory_order_acquire, true);
    ib::launch(write_text, {1, 1}, writer, mail);
    ib::launch(raise_flag, {1, 1}, writer, &mail->flag, cuda::memory_order_release);
    cudaMemsetAsync(&mail->neighbour, 1, sizeof(int), writer);
  }));
}

}  // namespace
