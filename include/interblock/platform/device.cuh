// The device side of the seam: interblock::detail::platform is either PTX or the simulator.
#pragma once

#include <interblock/platform/base.cuh>

#if defined(INTERBLOCK_SIMULATOR)
#include <interblock/sim/platform.hpp>
#include <interblock/sim/platform_cluster.hpp>
#else
#include <interblock/platform/ptx_cluster.cuh>
#include <interblock/platform/ptx_control.cuh>
#include <interblock/platform/ptx_memory.cuh>
#endif
