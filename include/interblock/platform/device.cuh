// Chooses what device code runs on: interblock::detail::platform is either PTX or the simulator. No other header of
// device code asks which.
#pragma once

#include <interblock/platform/checked_operand.cuh>

#if defined(INTERBLOCK_SIMULATOR)
#include <interblock/sim/platform.hpp>
#include <interblock/sim/platform_cluster.hpp>
#include <interblock/sim/platform_copies.hpp>
#else
#include <interblock/platform/ptx_cluster.cuh>
#include <interblock/platform/ptx_control.cuh>
#include <interblock/platform/ptx_copies.cuh>
#include <interblock/platform/ptx_memory.cuh>
#endif
