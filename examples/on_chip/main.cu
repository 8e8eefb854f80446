// As much data on the chip as one cluster holds. It is no security guarantee: preemption saves it all to DRAM.
#include <cstdio>
#include <set>

#include <interblock/interblock.cuh>

#include "common/arguments.hpp"
#include "exchange.cuh"

namespace example {
namespace {

/// What the threads of one pair of blocks add to the checksum.
unsigned checksum_on_host(int first, int second, int rounds) {
  unsigned checksum = 0;
  for (int me = 0; me < threads; ++me) {
    registers ours{first, me};
    registers theirs{second, me};
    std::vector<int> a, b, d;
    for (int i = me; i < chunks * chunk_ints; i += threads)
      a.push_back(seed_of(first, i)), d.push_back(seed_of(second, i));
    for (int i = me; i < b_count; i += threads) b.push_back(seed_of(first, i) & 0xFF);
    for (int round = 0; round < rounds; ++round) {
      const int salt = ours.stir(b[0], -1);
      int digest = 0;
      for (std::size_t i = 0; i < a.size(); ++i) digest ^= d[i] = mix(d[i], a[i] = mix(a[i], salt));
      const int their_salt = theirs.stir(digest, -1);
      for (int i = me; i < c_count; i += threads) {
        b[i / threads] = mix(b[i / threads], mix(their_salt, i)) & 0xFF;
        checksum += mix(their_salt, i);
      }
    }
    for (std::size_t i = c_count / threads; i < b.size(); ++i) checksum += b[i];
  }
  return checksum;
}

void run(int pairs, int rounds) {
  cudaFuncAttributes traits{};
  must(cudaFuncGetAttributes(&traits, reinterpret_cast<const void*>(exchange_on_chip)));
  if (traits.localSizeBytes != 0)
    throw std::runtime_error("the compiler spilled registers off the chip; lower in_registers");

  const example::stream stream;
  const ib::workspace ws{ib::layout{}, stream};
  const ib::buffer<summary> result(1, stream);
  const int blocks = 2 * pairs;
  ib::launch(exchange_on_chip, {blocks, threads, 0, ib::packing::one_block_per_sm}, stream, ws.ref(),
             two_roles{pairs, pairs}, rounds, result.data());
  ws.check(stream);

  const summary found = result.read(stream).front();
  unsigned expected = 0;
  for (int pair = 0; pair < pairs; ++pair) expected += checksum_on_host(pair, pairs + pair, rounds);
  if (found.checksum != expected) throw std::runtime_error("the checksum differs from the CPU's");
  if (found.left_over != 0) throw std::runtime_error("some data was not wiped");
  const std::size_t sms = std::set<int>(found.sms, found.sms + blocks).size();
  if (sms != static_cast<std::size_t>(blocks)) throw std::runtime_error("two blocks shared an SM");

  const std::size_t shared = pairs * (sizeof(first_role) + sizeof(second_role::c) + sizeof(second_role::d));
  const std::size_t in_threads = sizeof(registers) * blocks * threads;
  const std::size_t exchanged = (sizeof(first_role::a) + sizeof(second_role::c)) * pairs * rounds;
  std::printf("%d blocks on %zu SMs of %s held %zu bytes on chip: %zu in shared memory and %zu in registers\n", blocks,
              sms, device_name().c_str(), shared + in_threads, shared, in_threads);
  std::printf("they exchanged %zu bytes, the checksum matches the CPU's, and all is wiped\n", exchanged);
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  example::program program{"Keeps data in the shared memory and registers of a cluster, and exchanges it there."};
  int pairs = example::on_simulator ? 4 : 8;
  int rounds = 10;
  program.option("--pairs", pairs, 1, 8, "Blocks of each of the two roles");
  program.option("--rounds", rounds, 1, 10'000, "Exchanges of the data");
  return program.run(argc, argv, [&] { example::run(pairs, rounds); });
}
