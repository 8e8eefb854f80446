"""Checks that misuse which the compiler can see fails to compile, and says why."""

import subprocess
import sys

SOURCE = """
#include <interblock/handoff/chain.cuh>
#include <interblock/placement/cluster_shared.cuh>
#include <interblock/core/launch.hpp>
#include <interblock/graph/dataflow.hpp>
#include <interblock/graph/streaming_dataflow.hpp>
#include <interblock/placement/roles.cuh>
namespace ib = interblock;
struct small { int n; };
struct huge { char bytes[228 * 1024]; };
struct wide { int words[9]; };
void with_roles(ib::roles<small>) {}
void runs_once(ib::dataflow_ref<>) {}
void runs_steps(ib::streaming_ref<>) {}
void misuse(ib::workspace_ref ws, ib::cluster_shared<small> shared, ib::dataflow<>& once,
            ib::streaming_dataflow<>& steps, ib::piece piece) {
  auto cluster = ib::enter(ws, shared);
  %s
}
"""
CASES = {
    "ib::roles<small, huge>{};": "a role is too large for an SM",
    "ib::roles<small, small>{};": "each role needs a type of its own",
    "ib::roles<small>{1, 2};": "a number of blocks for each type",
    "ib::warp_roles<513, 511>{};": "a role is split inside a warp",
    "ib::warp_roles<1024, 32>{};": "more threads than a block can",
    "(void)cluster.of<wide>(0);": "no block holds this type",
    "(void)cluster.all_reduce(wide{}, [](wide a, wide) { return a; });": "at most 32 bytes",
    "ib::enter(ws, shared).block();": "deleted",
    "ib::block_group sliced = ib::enter(ws, *static_cast<ib::chain<int>*>(nullptr));": "block_group(Entered&&)",
    "(void)ib::resident_blocks(with_roles, 1, 0, nullptr);": "pass the kernel's roles or cluster_shared",
    "once.launch(runs_steps, 1, nullptr);": "must be a dataflow_ref<>",
    "steps.launch(runs_once, 1, 5, nullptr);": "must be a streaming_ref<>",
    "steps.launch(runs_steps, 1, nullptr);": "the number of steps before the stream",
    "steps.launch(runs_steps, 1, 0.6 / 0.1, nullptr);": "as an integer",
    "(void)ib::writes(ib::delay{1}, piece);": "only reads takes a delay",
}


def errors_of(body):
    command = [*sys.argv[1:], "-std=c++17", "-DINTERBLOCK_SIMULATOR", "-fsyntax-only", "-x", "c++", "-"]
    result = subprocess.run(command, input=SOURCE % body, capture_output=True, text=True, check=False)
    return "\n".join(line for line in result.stderr.splitlines() if "error" in line)


assert not errors_of(""), errors_of("")
errors = errors_of("\n".join(CASES))
missing = [code for code, message in CASES.items() if message not in errors]
assert not missing, f"no clear error for {missing} in:\n{errors}"
