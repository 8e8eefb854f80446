// A failed launch cannot be taken for a good one, whatever the program checks.
#include <cstdlib>

#include "../support/objects.cuh"

namespace {

static_assert(INTERBLOCK_VERSION == 200 && INTERBLOCK_VERSION_MINOR == 2);

/// Each rank adds 1 to the value of the rank before, but for the one that is `absent`.
__global__ void hand_on(ib::workspace_ref ws, ib::cells<int> baton, int absent) {
  auto block = ib::enter(ws);
  const int me = block.rank();
  if (me != absent) baton.put(block, me, me == 0 ? 0 : baton.get(block, me - 1) + 1);
}

struct broken_relay {
  explicit broken_relay(const ib::workspace_options& options = {test::milliseconds{20}})
      : ws(layout, test::stream(), options) {}

  void run(int absent = 2) const { ib::launch(hand_on, {4, 32}, test::stream(), ws.ref(), baton, absent); }

  ib::layout layout;
  ib::cells<int> baton = layout.add<ib::cells<int>>(4, "baton");
  ib::workspace ws;
};

constexpr const char* whole_report = "\"baton\": rank 3 .* waits for element 2";

/// As a program's own check of a CUDA status. A trap ends the context, so these tests have processes of their own.
void exit_on_cuda_error() { std::exit(cudaStreamSynchronize(test::stream()) == cudaSuccess ? 0 : 3); }

TEST(FailureDeathTest, IsACudaErrorAndIsPrintedAtExit) {
  const auto program = [] {
    const broken_relay job;
    job.run();
    exit_on_cuda_error();
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(3), whole_report);
}

TEST(FailureDeathTest, IsTheSameInTheReplayOfAGraph) {
  const auto program = [] {
    const broken_relay job;
    example::captured{test::stream(), [&] { job.run(); }}();
    exit_on_cuda_error();
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(3), whole_report);
}

TEST(FailureDeathTest, IsPrintedWhenTheWorkspaceGoes) {
  const auto program = [] {
    broken_relay{}.run();
    std::_Exit(3);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(3), whole_report);
}

TEST(FailureDeathTest, IsPartOfTheErrorOfAnyOtherCall) {
  const auto program = [] {
    const broken_relay job;
    const ib::buffer<int> result(1, test::stream());
    job.run();
    const bool told =
        test::refuses(ib::errc::cuda, {"waits for element 2"}, [&] { return result.read(test::stream()); });
    std::_Exit(told ? 3 : 0);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(3), "");
}

#if !defined(INTERBLOCK_SIMULATOR)
// The simulator's streams go on after a trap.
TEST(FailureDeathTest, IsNotHiddenByAResetThatIsQueuedBehindIt) {
  const auto program = [] {
    broken_relay job;
    job.run();
    job.ws.reset(test::stream());
    exit_on_cuda_error();
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(3), whole_report);
}

TEST(FailureDeathTest, LeavesALineEvenIfTheProgramEndsAtOnce) {
  const auto program = [] {
    const broken_relay job;
    hand_on<<<4, 32, 0, test::stream()>>>(job.ws.ref(), job.baton, 2);
    std::_Exit(cudaStreamSynchronize(test::stream()) == cudaErrorAssert ? 3 : 0);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(3), "interblock.*baton.*a wait gave up");
}

TEST(FailureDeathTest, OutlivesAResetOfTheDevice) {
  const auto program = [] {
    {
      const broken_relay job;
      job.run();
      if (cudaStreamSynchronize(test::stream()) != cudaSuccess) cudaDeviceReset();
    }
    std::exit(3);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(3), whole_report);
}
#endif

TEST(Failure, ThatDrainsMakesLaunchRefuseUntilReset) {
  broken_relay job{test::with_limit(test::milliseconds{20})};
  job.run();
  ASSERT_EQ(cudaStreamSynchronize(test::stream()), cudaSuccess);
  EXPECT_TRUE(test::refuses(ib::errc::fault, {"waits for element 2", "until reset"}, [&] { job.run(-1); }));
  job.ws.reset(test::stream());
  job.run(-1);
  job.ws.check(test::stream());
}

TEST(Failure, ThatTheProgramHasSeenIsNotPrinted) {
  testing::internal::CaptureStderr();
  {
    const broken_relay job{test::with_limit(test::milliseconds{20})};
    job.run();
    test::report_of(job.ws);
  }
  EXPECT_FALSE(test::mentions(testing::internal::GetCapturedStderr(), {"baton"}));
}

}  // namespace
