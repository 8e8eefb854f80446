// The whole library.
#pragma once

#include <interblock/channel/block_channel.cuh>
#include <interblock/channel/channels.cuh>
#include <interblock/channel/cluster_channel.cuh>
#include <interblock/channel/host_channels.cuh>
#include <interblock/core/enter.cuh>
#include <interblock/core/standalone_ref.cuh>
#include <interblock/graph/dataflow_ref.cuh>
#include <interblock/graph/streaming_ref.cuh>
#include <interblock/handoff/cells.cuh>
#include <interblock/handoff/chain.cuh>
#include <interblock/handoff/prefix.cuh>
#include <interblock/handoff/snapshots.cuh>
#include <interblock/placement/cluster_shared.cuh>
#include <interblock/placement/roles.cuh>
#include <interblock/placement/sm_roster.cuh>
#include <interblock/queue/work_queue.cuh>
#include <interblock/sync/barriers.cuh>
#include <interblock/sync/counters.cuh>
#include <interblock/sync/mutexes.cuh>
#include <interblock/sync/phases.cuh>
#include <interblock/sync/semaphores.cuh>
#include <interblock/sync/tickets.cuh>
#include <interblock/sync/turns.cuh>

#if !defined(__CUDACC_RTC__)
#include <interblock/channel/detail/messages.hpp>
#include <interblock/channel/host_channels.hpp>
#include <interblock/core/launch.hpp>
#include <interblock/core/standalone.hpp>
#include <interblock/core/workspace.hpp>
#include <interblock/graph/dataflow.hpp>
#include <interblock/graph/detail/messages.hpp>
#include <interblock/graph/export.hpp>
#include <interblock/graph/streaming_dataflow.hpp>
#include <interblock/handoff/detail/messages.hpp>
#include <interblock/placement/detail/messages.hpp>
#include <interblock/queue/detail/messages.hpp>
#include <interblock/sync/detail/messages.hpp>
#endif
