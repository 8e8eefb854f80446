// Compiled for every supported architecture, so that each guarded instruction goes through ptxas. Not run.
#include <interblock/pes.cuh>

namespace ib = interblock;

__global__ void use_everything(ib::dataflow_ref<int> flow, ib::cells<int> cells) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    task.output() = task.inputs().front() + cells.get(block, 0) + cells.get(block.warps<0, 1, 1>(), 1).value;
    cells.put(block.warp(), 2, task.id());
    task.finish(block);
  }
}

__global__ void use_steps(ib::workspace_ref ws, ib::barriers barriers, ib::semaphores semaphores, ib::phases phases,
                          double* x) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  team.all_reduce_into(x, x, team.sum(1), [](double a, double b) { return a * b; });
  semaphores.acquire(block, 0);
  for (const auto item : phases.run_while(block, 2, [](int phase) { return 3 - phase; })) x[item.index] = team.sum(*x);
  team.leave();
}

__global__ void use_order(ib::workspace_ref ws, ib::tickets tickets, ib::counters counters, ib::turns turns,
                          ib::mutexes mutexes, ib::snapshots<int> snapshots, ib::prefix<int> prefix) {
  auto block = ib::enter(ws);
  for (const auto item : tickets.below(block, 9)) {
    turns.wait(block, 0, item);
    if (const auto guard = mutexes.try_lock(block, 0)) snapshots.publish(block, 0, snapshots.read(block, 1));
    turns.pass(block, 0, item);
    counters.add(block, 0, prefix.exclusive(block, item, 1, 0, [](int a, int b) { return a + b; }));
  }
}

struct large {
  int words[300];
};

__global__ void use_streams(ib::streaming_ref<int> flow, ib::channels<large> channels, ib::from_host<int> down,
                            ib::to_host<int> up, ib::work_queue<int> queue) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    task.output() = task.inputs().front();
    task.finish(block);
  }
  if (channels.receiver(block, 1).receive_into(ib::dynamic_shared<large>()))
    channels.sender(block, 0).send_async(ib::dynamic_shared<large>());
  for (auto batch : queue.batches(block)) batch.push(1, up.sender(block).send(down.receiver(block).receive().value));
}

struct on_chip {
  ib::cluster_channel<large, 2> across;
  ib::cluster_channel<int, 2, ib::message_only> back;
  ib::block_channel<int4, 2> within;
};

__global__ void use_cluster(ib::workspace_ref ws, ib::cluster_shared<on_chip> shared, ib::sm_roster roster,
                            const int* in) {
  auto cluster = ib::enter(ws, shared);
  const auto block = cluster.block();
  const int sum = cluster.sum(roster.join(block).mates(block).count);
  ib::warp_roles<32, 64>::play(
      block,
      [&](const auto& group) {
        static_cast<void>(cluster.of(sum).across.sender(group).send_from(cluster.mine().across.receiver(group).peek()));
      },
      [&](const auto& group) {
        const int value = cluster.mine().back.receiver(block.thread()).receive().value;
        auto out = cluster.mine().within.sender(group);
        out.fill_async(out.claim(), 0, in, 0, value, 1);
        static_cast<void>(cluster.mine().within.receiver(group).receive());
      });
}

// These have all the instructions of the part for several GPUs.
__global__ void use_pes(ib::pe_workspace_ref ws, ib::pe_cells<int> cells, ib::pe_counters counters) {
  auto block = ib::enter(ws);
  cells.put(block, 0, 1, ib::to_pe{0});
  counters.add(block, 0, ib::to_pe{cells.get(block, 0, ib::from_pe{1})});
}
