// The settings of both kinds of dataflow.
#pragma once

#include <optional>
#include <string>

#include <interblock/core/launch_config.hpp>
#include <interblock/core/layout.cuh>
#include <interblock/core/workspace_options.hpp>

namespace interblock {

/// The settings of a dataflow, beside those of its workspace.
struct dataflow_options : workspace_options {
  std::string name = "dataflow";                ///< in reports
  overlap overlaps = overlap::none;             ///< a streaming dataflow never does, and has no clusters
  clustering clusters = clustering::automatic;  ///< whether the library may form clusters
  /// Up to 31 objects that share the dataflow's workspace, so that its kernel can use them too. If one needs residency,
  /// `launch` is cooperative, and starts no more blocks than fit.
  layout objects = {};
  /// For a `streaming_dataflow<>`: the memory for the data of steps that overlap. By default it is a quarter of L2, or
  /// all of it for bursts. It affects only speed, and the flow takes more if two steps and the longest delay need that.
  std::optional<std::size_t> ring_bytes = {};
  /// Gives the dataflow the memory for a trace, as INTERBLOCK_TRACE does. For a kernel that is compiled with that macro
  /// while the host's code is not.
  bool has_trace = false;
};

/// The blocks of a dataflow's kernel.
struct block_config {
  extent threads;                ///< their shape
  std::size_t shared_bytes = 0;  ///< the dynamic shared memory that the kernel wants for itself

  /// A number of threads, or a `dim3`, converts to it.
  template <class Shape, std::enable_if_t<std::is_convertible_v<Shape, extent>, int> = 0>
  block_config(Shape shape, std::size_t own_shared_bytes = 0) : threads(shape), shared_bytes(own_shared_bytes) {}
};

}  // namespace interblock
