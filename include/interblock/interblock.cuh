// The whole library.
#pragma once

#include <interblock/cluster/chain.cuh>
#include <interblock/cluster/cluster_channel.cuh>
#include <interblock/cluster/cluster_shared.cuh>
#include <interblock/core/enter.cuh>
#include <interblock/graph/dataflow_ref.cuh>
#include <interblock/graph/streaming_ref.cuh>
#include <interblock/graph/work_queue.cuh>
#include <interblock/order/cells.cuh>
#include <interblock/order/counters.cuh>
#include <interblock/order/mutexes.cuh>
#include <interblock/order/phases.cuh>
#include <interblock/order/prefix.cuh>
#include <interblock/order/snapshots.cuh>
#include <interblock/order/tickets.cuh>
#include <interblock/order/turns.cuh>
#include <interblock/placement/block_channel.cuh>
#include <interblock/placement/roles.cuh>
#include <interblock/placement/sm_roster.cuh>
#include <interblock/resident/barriers.cuh>
#include <interblock/resident/channels.cuh>
#include <interblock/resident/host_wire.cuh>
#include <interblock/resident/semaphores.cuh>

#if !defined(__CUDACC_RTC__)
#include <interblock/core/launch.hpp>
#include <interblock/core/workspace.hpp>
#include <interblock/graph/dataflow.hpp>
#include <interblock/graph/export.hpp>
#include <interblock/graph/streaming_dataflow.hpp>
#include <interblock/resident/host_channels.hpp>
#endif
