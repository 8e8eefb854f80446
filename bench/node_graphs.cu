// The cases whose tasks are nodes: tree, wavefront, layers and stages.
#include "node_flows.cuh"
#include "node_peers.cuh"

namespace bench::node_graph_cases {
namespace {

template <class Shape>
const bench_case<node_workload<Shape>>& with_usual_variants(const bench_case<node_workload<Shape>>& subject) {
  return subject.variant("interblock", with_messages<ib::message_only, Shape>)
      .variant("interblock_ordered", with_messages<ib::ordered, Shape>)
      .variant("graph", graph_peer<Shape>)
      .variant("graph_pdl", graph_pdl_peer<Shape>)
      .variant("grid_sync", grid_sync_peer<Shape>);
}

}  // namespace

void register_all() {
  for (const int depth : {8, 11, 14, 17, 20}) {
    with_usual_variants(bench_case<node_workload<tree_shape>>{"tree/" + std::to_string(depth), tree_shape{depth}})
        .variant("stream", stream_peer<tree_shape>)
        .variant("block_per_node", block_per_node_peer<tree_shape>)
        .variant("fused", fused_peer<1>)
        .variant("fused_wide", fused_peer<8>);
  }
  with_usual_variants(bench_case<node_workload<wavefront_shape>>{"wavefront/64", wavefront_shape{64}})
      .variant("declared", with_declared_data<wavefront_shape>);
  for (const int width : {256, 2048}) {
    with_usual_variants(bench_case<node_workload<layers_shape>>{"layers/" + std::to_string(width), 64, width})
        .variant("declared", with_declared_data<layers_shape>)
        .variant("block_per_node", block_per_node_peer<layers_shape>);
  }
  bench_case<node_workload<layers_shape>>{"stages/132", 80, 132}
      .variant("interblock_ordered", with_joins<layers_shape>)
      .variant("graph_pdl", graph_pdl_peer<layers_shape>)
      .variant("grid_sync", grid_sync_peer<layers_shape>);
}

}  // namespace bench::node_graph_cases
