"""Which benchmarks the performance page shows, and beside which peers."""

from dataclasses import dataclass

NAMES = {
    "graph": "a CUDA graph",
    "graph_pdl": "a CUDA graph with PDL",
    "grid_sync": "`grid.sync()`",
    "stream": "a launch per level",
    "block_per_node": "a CUDA graph with a block for each task",
    "fused": "kernels fused by hand",
    "fused_wide": "fused kernels with wider blocks",
    "release_acquire": "a hand-written release and acquire",
    "cuda_semaphore": "`cuda::binary_semaphore`",
    "cuda_barrier": "`cuda::barrier`",
    "cluster_sync": "`cluster.sync()`",
    "locked_ring": "a ring under a lock, in batches",
    "last_child": "a parent run by its last child",
    "tickets": "hand-written tickets",
    "ready_queue": "a hand-written ready queue",
    "cusolver": "cuSOLVER",
    "declared": "a `dataflow<>`",
    "cub": "CUB",
    "cusparse": "cuSPARSE",
    "unsynchronised": "the same copies with no protocol",
    "unsynchronised_cluster": "the same copies with no protocol",
    "ordinary_blocks": "two ordinary blocks on each SM",
}


@dataclass(frozen=True)
class Row:
    """The library's `variant` of a benchmark's `case`, beside the fastest of its `peers`."""

    label: str
    case: str
    peers: tuple[str, ...]
    variant: str = "interblock"


LAUNCHES = ("graph", "graph_pdl", "grid_sync")
STEPS = ("graph_pdl", "grid_sync")
BARRIERS = ("grid_sync", "cuda_barrier")
FLAG = ("release_acquire",)
SYNC = ("cluster_sync",)
GRIDS = ("256x256", "1024x1024", "64x64x64", "128x128x128")
MATRICES = {
    **{grid: f"Laplacian on {grid}" for grid in GRIDS},
    **{name: f"`{name}`" for name in ("bcsstk13", "cryg2500", "jagmesh7", "ani4")},
}
MESSAGE_BYTES = (64, 256, 1024, 4096, 16384, 65536)

# The variant with one of these added to its name has a column of its own, where the benchmark has one.
FORMS = {
    "_ordered": "library, ordered",
    "_unclustered": "library, without clusters",
    "_quick": "library, after the quick analysis",
    "_send_from": "library, by `send_from`",
}

TABLES = {
    "work": [
        *(
            Row(f"Cholesky, {order:,} rows", f"cholesky/{order}", ("graph_pdl", "cusolver"), "declared")
            for order in (512, 1024, 2048, 4096)
        ),
        *(
            Row(f"uneven tasks, {label}", f"uneven/{shape}", ("graph_pdl", "tickets", "ready_queue"), "declared")
            for shape, label in (
                ("stencil", "a stencil"),
                ("random", "random edges"),
                ("tree", "a tree"),
                ("late_chain", "a chain added last"),
            )
        ),
        Row("a hierarchy of 2,047 records", "hierarchy/11", ("graph_pdl", "last_child"), "declared"),
        Row("the same with longer tasks", "hierarchy_heavy/11", ("graph_pdl", "last_child"), "declared"),
        Row("a step in time of 2,047 records, in bursts", "hierarchy_step/11", ("graph_pdl",), "declared"),
        Row("a step of 2,047, by a range-based loop", "hierarchy_step/11", ("graph_pdl",), "declared_by_range"),
        Row("a step in time of 16,383 records, in bursts", "hierarchy_step/14", ("graph_pdl",), "declared"),
        Row("a step of 16,383, by a range-based loop", "hierarchy_step/14", ("graph_pdl",), "declared_by_range"),
        Row("wavefront, 64 by 64, declared", "wavefront/64", LAUNCHES, "declared"),
        Row("64 random layers of 256, declared", "layers/256", LAUNCHES, "declared"),
        *(Row(f"a stage that gathers {kb} KB", f"gather/{1024 * kb}", STEPS, "declared") for kb in (1, 4, 16)),
    ],
    "decode": [
        Row("a token of SmolLM2-135M", "decode/smol", STEPS, "declared"),
        Row("a token of Llama-3.2-1B", "decode/llama", STEPS, "declared"),
    ],
    "graphs": [
        *(Row(f"binary tree, depth {depth}", f"tree/{depth}", LAUNCHES) for depth in (8, 11, 14, 17, 20)),
        Row("wavefront, 64 by 64", "wavefront/64", LAUNCHES),
        *(Row(f"64 random layers of {width:,}", f"layers/{width}", LAUNCHES) for width in (256, 2048)),
        Row("80 joined stages of 132, ordered", "stages/132", STEPS, "interblock_ordered"),
        Row("edit distance, 100,000 letters", "edit_distance", ("graph", "graph_pdl")),
    ],
    "trees": [
        Row(f"binary tree, depth {depth}", f"tree/{depth}", (peer,))
        for depth in (11, 20)
        for peer in ("stream", "block_per_node", "fused", "fused_wide")
    ],
    "shapes": [
        Row(label, f"shape/{case}", ("graph_pdl",))
        for case, label in (
            ("four_way", "4-ary tree of 1,024 leaves"),
            ("unbalanced", "random binary tree of 1,024 leaves"),
            ("cholesky", "the graph of a Cholesky of 16 by 16 tiles"),
            ("narrow", "binary tree, depth 11, 32 threads and 128 bytes"),
            ("wide", "binary tree, depth 11, 256 threads and 1,024 bytes"),
        )
    ],
    "hand-offs": [
        Row("a chain of 20,000 blocks", "chain", FLAG),
        Row("the same chain through `cells`", "chain", FLAG, "interblock_cells"),
        Row("1,056 critical sections of 512 bytes", "mutex/1056", ("cuda_semaphore",)),
        *(Row(f"inclusive sum of 2^{size} `uint32`", f"scan/{size}", ("cub",)) for size in (20, 28)),
        *(Row(f"keeping half of 2^{size} in place", f"compact/{size}", ("cub",)) for size in (20, 28)),
    ],
    "few-solves": [
        Row(f"analysis and ten solves, {label}", f"solve10/{case}", ("cusparse",)) for case, label in MATRICES.items()
    ],
    "solves": [Row(f"solve, {label}", f"solve/{case}", ("cusparse",)) for case, label in MATRICES.items()],
    "steps": [
        *(Row(f"a barrier of {blocks:,} blocks", f"barrier/{blocks}", BARRIERS) for blocks in (132, 528, 2112)),
        Row("a phase of 132 items", "phases/132", ("grid_sync",)),
        *(Row(f"a sum of 132 `{kind}`s", f"all_reduce/{kind}", ("grid_sync",)) for kind in ("int", "double")),
        Row("a step of conjugate gradient, 512² rows", "cg", STEPS),
    ],
    "streams": [
        Row("five ints from thread to thread", "hop", FLAG),
        Row("a round of 512-byte halos, 132 blocks", "halo/132", ("grid_sync",)),
        *(Row(f"a step of a streamed tree, depth {depth}", f"stream/{depth}", STEPS) for depth in (8, 11, 14)),
        Row("breadth-first search of a 2,048² grid", "bfs", STEPS),
        Row("4,194,303 empty items through the queue", "queue", ("locked_ring",)),
    ],
    "tiles": [
        Row("64 KB through `channels`", "bandwidth/65536", ("unsynchronised",)),
        Row("64 KB through a `cluster_channel`", "bandwidth/65536", ("unsynchronised_cluster",), "interblock_cluster"),
    ],
    "roles": [Row("a product of 4,096² floats, with warp roles", "matmul", ("ordinary_blocks",))],
    "pes": [
        Row("five ints between two kernels, as PEs", "system_hop", FLAG),
        *(
            Row(f"Cholesky, {order:,} rows, as one PE", f"cholesky/{order}", ("declared",), "one_pe")
            for order in (512, 4096)
        ),
    ],
    "clusters": [
        Row("five ints within a cluster", "hop", SYNC, "interblock_cluster"),
        *(Row(f"a sum in a cluster of {blocks}", f"cluster_sum/{blocks}", SYNC) for blocks in (2, 8, 16)),
    ],
}
