"""Runs the examples as a user would. BIN names their folder; DATA may name one with the real inputs."""

import gzip
import math
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BIN = Path(os.environ["BIN"])
DATA = Path(os.environ.get("DATA", "no such folder"))
MPIRUN = os.environ.get("MPIRUN", "").split()  # how a job on GPUs is started, up to the number of its processes
JOBS = [("--pes", pes, *transport) for pes in (2, 4) for transport in ((), ("--puts",))]
SKIPPED = 77


def launcher_for(program, args):
    pes = 4 if program == "guide_several_gpus" else args[args.index("--pes") + 1] if "--pes" in args else 0
    return [*MPIRUN, str(pes)] if MPIRUN and pes else []


def run(program, *args, **settings):
    command = [*launcher_for(program, args), BIN / program, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | settings)


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        previous, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(previous[j] + 1, row[-1] + 1, previous[j - 1] + (x != y)))
    return row[-1]


class Example(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def assert_refused(self, result, *parts):
        self.assertGreater(result.returncode, 0)
        self.assertEqual(result.stdout, "")
        for part in parts:
            self.assertIn(part, result.stderr)


class FirstPrograms(Example):
    def test_hands_the_sum_on(self):
        self.assertEqual(run("first_hand_off").stdout, "4950\n")

    def test_prints_the_sum(self):
        self.assertEqual(run("first_graph").stdout, "10\n")


class Guides(Example):
    def test_print_what_their_last_comments_say(self):
        sources = sorted((Path(__file__).parent.parent / "examples/guides").glob("*.cu"))
        sources = [source for source in sources if source.stem != "debugging"]
        self.assertTrue(sources)
        for source in sources:
            with self.subTest(source.name):
                (expected,) = re.findall(r"printf.*// (.*\n)", source.read_text())
                result = run(f"guide_{source.stem}")
                self.assertEqual((result.returncode, result.stdout), (0, expected), result.stderr)

    def test_the_debugging_guide_names_the_cycle(self):
        result = run("guide_debugging")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r'(?s)in a cycle.*"baton": rank 0 .* expected from rank 1')


class Hierarchy(Example):
    def test_matches_the_cpu(self):
        for depth in (1, 2, 9):
            self.assertRegex(run("hierarchy", "--depth", depth).stdout, f"^{2**depth - 1} nodes .* match the CPU's")

    def test_runs_step_after_step(self):
        for depth, steps in ((1, 1), (4, 2), (5, 40)):
            result = run("hierarchy", "--depth", depth, "--steps", steps)
            self.assertRegex(
                result.stdout, f"^{2**depth - 1} nodes for {steps} steps .* match the CPU's", result.stderr
            )
        self.assert_refused(run("hierarchy", "--steps", 0), "--steps")

    def test_refuses_a_depth_out_of_range(self):
        self.assert_refused(run("hierarchy", "--depth", 23), "--depth", "22")

    def test_says_when_there_is_no_gpu(self):
        if "simulator" in run("hierarchy", "--depth", 1).stdout:
            self.skipTest("built for the simulator")
        self.assert_refused(run("hierarchy", CUDA_VISIBLE_DEVICES=""), "no usable GPU")

    def test_traces_only_when_built_to(self):
        trace = self.folder / "trace.json"
        self.assert_refused(run("hierarchy", "--depth", 2, "--trace", trace), "INTERBLOCK_TRACE")
        self.assertEqual(run("hierarchy_traced", "--depth", 2, "--trace", trace).returncode, 0)
        self.assertIn('"name":"task 2"', trace.read_text())


class Cholesky(Example):
    def factor(self, entries, order, symmetry="general", options=()):
        lines = [f"%%MatrixMarket matrix coordinate real {symmetry}", f"{order} {order} {len(entries)}"]
        lines += [f"{row} {column} {value}" for (row, column), value in entries.items()]
        (self.folder / "a.mtx").write_text("\n".join(lines) + "\n")
        return run("cholesky", self.folder / "a.mtx", *options)

    def assert_logarithm(self, result, expected):
        self.assertRegex(result.stdout, "^log determinant: ", result.stderr)
        self.assertTrue(math.isclose(float(result.stdout.split()[-1]), expected, rel_tol=1e-10), result.stdout)

    def test_agrees_with_a_known_determinant_across_tile_edges(self):
        for order in (1, 31, 32, 33, 100):  # 2 I plus a matrix of ones has the determinant 2^(n - 1) (n + 2)
            lower = {(i + 1, j + 1): 3 if i == j else 1 for i in range(order) for j in range(i + 1)}
            self.assert_logarithm(self.factor(lower, order, "symmetric"), math.log(2 ** (order - 1) * (order + 2)))

    def test_takes_a_matrix_that_is_symmetric_to_rounding(self):
        entries = {(1, 1): 2, (2, 2): 2, (1, 2): 1, (2, 1): 1 + 4e-16}
        self.assert_logarithm(self.factor(entries, 2), math.log(3))
        self.assert_refused(self.factor(entries | {(2, 1): 1.001}, 2), "not symmetric", "row 2")

    def test_names_the_first_row_that_is_not_positive_definite(self):
        diagonal = {(i, i): 1 for i in range(1, 101)}
        self.assert_refused(
            self.factor(diagonal | {(40, 40): -1, (90, 90): 0}, 100), "not positive definite", "row 40 "
        )
        self.assert_refused(self.factor(diagonal | {(70, 3): 2}, 100, "symmetric"), "not positive definite", "row 70 ")
        self.assert_refused(self.factor({(1, 1): 1}, 2), "not positive definite", "row 2 ")

    def test_prints_the_same_on_several_pes(self):
        lower = {(i + 1, j + 1): 3 + i % 5 if i == j else 1 for i in range(170) for j in range(i + 1)}
        alone = self.factor(lower, 170, "symmetric").stdout
        self.assertRegex(alone, "^log determinant: ")
        for options in JOBS:
            result = self.factor(lower, 170, "symmetric", options)
            self.assertEqual(result.stdout, alone, result.stderr)
        self.assert_logarithm(self.factor({(1, 1): 2}, 1, options=("--pes", 4)), math.log(2))
        bad = self.factor(lower | {(70, 70): -1}, 170, "symmetric", ("--pes", 4))
        self.assert_refused(bad, "not positive definite", "row 70 ")

    def test_names_a_bad_file(self):
        self.assert_refused(self.factor({(1, 1): "nan"}, 1), "a.mtx", "not finite")
        self.assert_refused(self.factor({}, 0), "no rows")
        self.assert_refused(self.factor({}, 16385), "limit is 16384")

    @unittest.skipUnless(DATA.is_dir(), "the real matrices are not here")
    def test_factors_real_matrices(self):
        self.assert_logarithm(run("cholesky", DATA / "bcsstk13.mtx"), 3.833004461650e04)
        self.assert_logarithm(run("cholesky", DATA / "ani4.mtx"), -1.433765824295e03)
        for options in JOBS if MPIRUN else ():  # the simulator takes seconds for each
            self.assert_logarithm(run("cholesky", DATA / "bcsstk13.mtx", *options), 3.833004461650e04)
        self.assert_refused(run("cholesky", DATA / "cryg2500.mtx"), "not symmetric", "row ")


class EditDistance(Example):
    def compare(self, a, b):
        for name, content in (("a.fasta", a), ("b.fasta", b)):
            (self.folder / name).write_bytes(content)
        return run("edit_distance", self.folder / "a.fasta", self.folder / "b.fasta")

    def test_agrees_with_the_definition_across_tile_edges(self):
        generator = random.Random(1)
        for rows, columns in ((0, 0), (0, 5), (5, 0), (1, 1), (33, 127), (1020, 128), (1025, 3), (2100, 300), (7, 900)):
            a, b = ("".join(generator.choices("ACGTZ*-", k=length)) for length in (rows, columns))
            result = self.compare(f">a\n{a}\n".encode(), f">b\n{b}\n".encode())
            self.assertEqual(result.stdout, f"distance: {levenshtein(a, b)}\n", (rows, columns, result.stderr))

    def test_reads_ordinary_files_like_clean_ones(self):
        for spelling in (
            b">x\r\nKIT\r\nTEN\r\n",
            b">x\rKIT\rTEN\r",
            b"\n>x y\n\nkit\n\nten",
            b"\xef\xbb\xbf>x\nKIT TEN \n",
            gzip.compress(b">x\nKITTEN\n"),
        ):
            self.assertEqual(self.compare(spelling, b">y\nSITTING\n").stdout, "distance: 3\n", spelling)

    def test_names_a_bad_file(self):
        self.assert_refused(run("edit_distance", "absent.fasta", "absent.fasta"), "absent.fasta")
        for content, cause in (
            (b"", "not FASTA"),
            (b"ACGT\n", "not FASTA"),
            (b">x\nAC7T\n", "'7' after 2 letters"),
            (b">x\nAC\n>y\nGT\n", "more than one sequence"),
            (gzip.compress(b">x\n" + b"ACGT" * 100)[:-12], "cut short"),
            (b">x\n" + b"A" * (2**22 + 1), "limit is 4194304"),
        ):
            self.assert_refused(self.compare(b">y\nA\n", content), "b.fasta", cause)

    @unittest.skipUnless(DATA.is_dir(), "the real sequences are not here")
    def test_real_sequences(self):
        pairs = {"phage": 9506}
        if "GPU" in run("hierarchy", "--depth", 1).stdout:
            pairs["chromosome"] = 201673
        for name, distance in pairs.items():
            result = run("edit_distance", DATA / f"{name}.fasta", DATA / f"{name}_mutated.fasta")
            self.assertEqual(result.stdout, f"distance: {distance}\n")
            print(name, result.stderr, sep="\n")


class SelfChecking(Example):
    """These compare their result with the CPU's, and fail if it differs."""

    def assert_agrees(self, *command):
        result = run(*command)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("the CPU's", result.stdout)
        print(result.stdout, end="")

    def test_chain(self):
        self.assert_agrees("chain")
        self.assert_agrees("chain", "--blocks", 1)
        self.assert_refused(run("chain", "--blocks", 0), "--blocks")

    def test_scan_and_compact(self):
        for program in ("scan", "compact"):
            self.assert_agrees(program)
            for size in (0, 1, 8191, 8193):
                self.assert_agrees(program, "--size", size)
            self.assert_refused(run(program, "--size", -1), "--size")

    def test_split_k(self):
        self.assert_agrees("split_k", "--tiles", 2, "--splits", 40)
        self.assert_agrees("split_k", "--tiles", 1, "--splits", 1)

    def test_top_k(self):
        self.assert_agrees("top_k")
        for rows, columns, k, blocks in ((1, 1, 1, 1), (3, 10, 20, 2), (20, 300, 1, 8), (2, 3000, 999, 5)):
            self.assert_agrees("top_k", "--rows", rows, "--columns", columns, "--k", k, "--blocks", blocks)

    def test_busy_gpu(self):
        self.assert_agrees("busy_gpu")
        self.assert_agrees("busy_gpu", "--phases", 3, "--blocks", 1)


def matrix_market(rows, entries, kind="real general"):
    body = "".join(" ".join(map(str, entry)) + "\n" for entry in entries)
    return f"%%MatrixMarket matrix coordinate {kind}\n{rows} {rows} {len(entries)}\n{body}"


class Streams(Example):
    def test_heat_writes_a_picture(self):
        picture = self.folder / "plate.png"
        for rows in (1, 19):
            result = run("heat", "--rows", rows, "--steps", 12, "--out", picture)
            self.assertIn("has the CPU's result", result.stdout, result.stderr)
            self.assertEqual(struct.unpack(">4s12xII", picture.read_bytes()[:24]), (b"\x89PNG", 256, rows))
        self.assert_refused(run("heat", "--steps", 1, "--out", self.folder / "no" / "a.png"), "cannot be written")

    def test_heat_gives_the_same_plate_on_several_pes(self):
        alone, spread = self.folder / "alone.png", self.folder / "spread.png"
        run("heat", "--rows", 19, "--steps", 12, "--out", alone)
        for options in JOBS:
            result = run("heat", "--rows", 19, "--steps", 12, "--out", spread, *options)
            self.assertIn("has the CPU's result", result.stdout, result.stderr)
            self.assertEqual(spread.read_bytes(), alone.read_bytes())
            spread.unlink()

    def test_server_answers(self):
        self.assertIn("every reply is right", run("server", "--requests", 9).stdout)


class Bfs(Example):
    def search(self, text):
        (self.folder / "a.mtx").write_bytes(text.encode())
        return run("bfs", self.folder / "a.mtx")

    def assert_finds(self, result, reached, greatest, total):
        wanted = f"reached: {reached}\ngreatest depth: {greatest}\nsum of depths: {total}\n"
        self.assertEqual(result.stdout, wanted, result.stderr)

    def test_agrees_with_a_search_by_levels(self):
        generator = random.Random(3)
        edges = [(generator.randint(1, 300), generator.randint(1, 300)) for _ in range(500)]
        edges += [(1, column) for column in range(20, 60)]
        depths, frontier = {1: 0}, [1]
        for row in frontier:
            for column in {column for start, column in edges if start == row} - set(depths):
                depths[column] = depths[row] + 1
                frontier.append(column)
        result = self.search(matrix_market(300, edges, "pattern general"))
        self.assert_finds(result, len(depths), max(depths.values()), sum(depths.values()))

    def test_hands_on_along_a_path_and_corrects_detours_in_a_grid(self):
        path = [(vertex + 1, vertex) for vertex in range(1, 200)]
        self.assert_finds(self.search(matrix_market(200, path, "pattern symmetric")), 200, 199, 199 * 100)
        side = 40
        grid = [(vertex + side, vertex) for vertex in range(1, side * (side - 1) + 1)]
        grid += [(vertex + 1, vertex) for vertex in range(1, side**2) if vertex % side != 0]
        result = self.search(matrix_market(side**2, grid, "pattern symmetric"))
        self.assert_finds(result, side**2, 2 * (side - 1), side**2 * (side - 1))

    def test_a_vertex_may_have_thousands_of_neighbours(self):
        star = [(leaf, 1) for leaf in range(2, 5002)]
        self.assert_finds(self.search(matrix_market(5001, star, "pattern symmetric")), 5001, 1, 5000)

    def test_reads_ordinary_files_like_clean_ones(self):
        path = matrix_market(4, [(2, 1, 5), (3, 2, 0)], "real symmetric")
        dense = "%%MatrixMarket matrix array real general\n3 3\n" + "\n".join("000100010") + "\n"
        for spelling in (path, path.replace("\n", "\r\n"), path + "\n\n", dense):
            self.assert_finds(self.search(spelling), 3, 2, 3)
        self.assert_finds(self.search(matrix_market(1, [])), 1, 0, 0)

    def test_names_a_bad_file(self):
        self.assert_refused(self.search(matrix_market(0, [])), "a.mtx", "no rows")
        self.assert_refused(self.search(matrix_market(2**27 + 1, [])), "limit is 134217728")
        self.assert_refused(self.search(matrix_market(2, [(3, 1, 1)])), "a.mtx")

    @unittest.skipUnless(DATA.is_dir(), "the real matrices are not here")
    def test_real_matrices(self):
        for name, *figures in (
            ("bcsstk13", 2003, 11, 12394),
            ("cryg2500", 2500, 97, 120100),
            ("ani4", 3081, 76, 127726),
            ("jagmesh7", 1138, 54, 31836),
        ):
            self.assert_finds(run("bfs", DATA / f"{name}.mtx"), *figures)


class TriangularSolve(Example):
    def solve_file(self, path):
        """Solves after both analyses, which must agree. Returns the result of the thorough one."""
        quick, thorough = (run("triangular_solve", path, "--solves", solves) for solves in (0, 2**31 - 1))
        self.assertEqual(quick.returncode, thorough.returncode, quick.stderr)
        if quick.stdout != thorough.stdout:
            self.assertAlmostEqual(self.norm(quick) / self.norm(thorough), 1, 11)
        self.quick_summary = quick.stderr
        return thorough

    def solve(self, text):
        (self.folder / "a.mtx").write_bytes(text.encode())
        return self.solve_file(self.folder / "a.mtx")

    def norm(self, result):
        self.assertRegex(result.stdout, r"^norm: \S+\n$", result.stderr)
        return float(result.stdout.split()[1])

    def assert_solves(self, sources):
        """`sources` has the columns of each row. Returns the numbers of parts and stages."""
        generator = random.Random(3)
        entries, x, levels = [], [], []
        for row, columns in enumerate(sources):
            levels.append(1 + max((levels[column] for column in columns), default=0))
            factors = {column: generator.uniform(-2, 1) / len(columns) for column in columns}
            diagonal = generator.uniform(1, 3)
            x.append((1 - sum(factor * x[column] for column, factor in factors.items())) / diagonal)
            entries += [(row + 1, column + 1, factor) for column, factor in {**factors, row: diagonal}.items()]
        result = self.solve(matrix_market(len(x), entries))
        self.assertAlmostEqual(self.norm(result) / math.hypot(*x), 1, 11)
        self.assertIn(f" in {max(levels)} levels", self.quick_summary)
        return tuple(map(int, re.search(r"(\d+) parts and (\d+) stages", result.stderr).groups()))

    def test_a_mesh_is_cut_into_tiles(self):
        side = 64
        sources = [[row - step for step in (1, side) if row // step % side != 0] for row in range(side * side)]
        parts, stages = self.assert_solves(sources)
        self.assertGreaterEqual(parts, 4)
        self.assertLess(stages, 10)

    def test_parts_without_a_pattern_wait_only_for_earlier_ones(self):
        generator = random.Random(4)
        sources = [generator.sample(range(row), min(row, generator.choice((0, 1, 2, 9)))) for row in range(4000)]
        parts, stages = self.assert_solves(sources)
        self.assertGreater(parts, stages)

    def test_a_part_imports_more_values_than_it_has_threads(self):
        self.assert_solves([[]] * 4096 + [range(row, 4096, 1024) for row in range(1024)])

    def test_a_row_is_longer_than_a_part(self):
        self.assert_solves([[]] * 4500 + [range(4500), [0, 4500]])

    def test_few_solves_get_the_quick_analysis(self):
        self.assert_solves([[row - 1] if row % 50 else [] for row in range(2000)])
        for solves, unit in ((1, "50 levels"), (100, "stages")):
            self.assertIn(unit, run("triangular_solve", self.folder / "a.mtx", "--solves", solves).stderr)

    def test_no_rows(self):
        self.assertEqual(self.norm(self.solve(matrix_market(0, []))), 0)

    def test_rows_of_any_length_in_any_order(self):
        generator = random.Random(2)
        entries, x = [], []
        for row in range(150):
            columns = generator.sample(range(row), min(row, generator.choice((0, 1, 2, 3, 31, 32, 33, 149))))
            factors = {column: generator.uniform(-0.1, 0.1) for column in columns}
            x.append((1 - sum(factor * x[column] for column, factor in factors.items())) / 3)
            entries += [(row + 1, column + 1, factor) for column, factor in {**factors, row: 3, 150: 9}.items()]
        entries.append((151, 151, 1))
        generator.shuffle(entries)
        self.assertAlmostEqual(self.norm(self.solve(matrix_market(151, entries))), math.hypot(*x, 1), 11)

    def test_extreme_values_pass_through(self):
        for diagonal, factor, norm in (
            (1, "nan", "nan"),
            (1, "inf", "inf"),
            ("inf", 1, "1.000000000000e+00"),
            (1e-310, 1, "inf"),
            (1e308, 0, "1.000000000000e+00"),
        ):
            result = self.solve(matrix_market(2, [(1, 1, diagonal), (2, 1, factor), (2, 2, 1)]))
            self.assertEqual(result.stdout, f"norm: {norm}\n", (diagonal, factor))
        # The reciprocal of this diagonal overflows, but the quotient is 0.
        self.assertEqual(self.norm(self.solve(matrix_market(2, [(1, 1, 1), (2, 1, 1), (2, 2, 1e-310)]))), 1)
        # And this one's is subnormal.
        self.assertEqual(
            self.norm(self.solve(matrix_market(2, [(1, 1, 1), (2, 1, 1e308), (2, 2, 1e308)]))), 1.414213562373
        )

    def test_reads_ordinary_files_like_clean_ones(self):
        clean = matrix_market(2, [(1, 1, 0.25), (2, 1, 1), (2, 2, -1)], "real symmetric")
        for text in (clean, clean.replace("\n", "\r\n"), clean.replace("\n", "\n\n"), clean.rstrip()):
            self.assertEqual(self.norm(self.solve(text)), 5, text)

    def test_names_a_bad_file(self):
        self.assert_refused(run("triangular_solve", "absent.mtx"), "absent.mtx")
        whole = matrix_market(2, [(1, 1, 1), (2, 2, 1)])
        for text, cause in (
            (whole.replace("2 2 2", "2 3 2"), "2 x 3, which is not square"),
            (matrix_market(2, [(1, 1, 1), (2, 2, 0)]), "row 2 is zero"),
            (matrix_market(2 * 10**9, [(1, 1, 1), (3, 3, 1)]), "row 2 is missing"),
            (whole[:-6], "Truncated"),
            (matrix_market(1, [(1, 1, "1,5")]), '"1,5" is not a number'),
            (matrix_market(1, [(1, 1, "1D2")]), '"1D2" is not a number'),
            (matrix_market(1, [(1, 1, 1, 1)], "complex general"), "must be real"),
            ("", "Matrix Market"),
        ):
            self.assert_refused(self.solve(text), "a.mtx", cause)

    @unittest.skipUnless(DATA.is_dir(), "the real matrices are not here")
    def test_real_matrices(self):
        for name, norm in (
            ("bcsstk13", 7.548849538222e-05),
            ("cryg2500", 6.795786627105e07),
            ("ani4", 1.076039440008e02),
            ("jagmesh7", 2.570992026436e01),
        ):
            result = self.solve_file(DATA / f"{name}.mtx")
            self.assertAlmostEqual(self.norm(result) / norm, 1, 11)
            print(name, result.stdout, end="")


class ConjugateGradient(Example):
    def solve(self, rows, entries, *options, kind="real symmetric"):
        (self.folder / "a.mtx").write_text(matrix_market(rows, entries, kind))
        return run("conjugate_gradient", self.folder / "a.mtx", *options)

    def iterations(self, result):
        self.assertRegex(result.stdout, r"^iterations: \d+\nresidual: \S+\n$", result.stderr)
        self.assertLess(float(result.stdout.split()[3]), 1e-8)
        return int(result.stdout.split()[1])

    def test_laplacian(self):
        result = run("conjugate_gradient")
        self.assertGreater(self.iterations(result), 10)
        print(result.stdout, result.stderr)
        self.assertEqual(self.iterations(run("conjugate_gradient", "--side", 1)), 1)
        # On the simulator, each thread then has many rows.
        self.assert_refused(run("conjugate_gradient", "--side", 70, "--iterations", 2), "no convergence in 2 ")
        self.assert_refused(run("conjugate_gradient", "--side", 4096), "16777216 rows", "on chip")

    def test_takes_an_iteration_for_each_distinct_eigenvalue(self):
        # Each pair of rows, once scaled, has the eigenvalues 0.5 and 1.5.
        entries = [entry for i in range(1, 600, 2) for entry in ((i, i, 1), (i + 1, i, 1), (i + 1, i + 1, 4))]
        self.assertEqual(self.iterations(self.solve(600, entries)), 2)
        self.assert_refused(self.solve(600, entries, "--iterations", 1), "no convergence in 1 ")

    def test_names_what_is_wrong_with_a_matrix(self):
        lopsided = [(1, 1, 2), (2, 1, 1), (2, 2, 2)]
        self.assert_refused(self.solve(2, lopsided, kind="real general"), "row 1, column 2", "not symmetric")
        self.assert_refused(self.solve(2, [(1, 1, 1), (2, 2, -1)]), "row 2, column 2", "not positive definite")
        self.assert_refused(self.solve(2, [(1, 1, 1), (2, 1, -2), (2, 2, 1)]), "not positive definite")
        self.assert_refused(self.solve(2, [(1, 1, 1), (2, 1, "nan"), (2, 2, 1)]), "not finite")
        self.assert_refused(self.solve(0, []), "0 rows")

    @unittest.skipUnless(DATA.is_dir(), "the real matrices are not here")
    def test_real_matrices(self):
        if "simulator" in run("hierarchy", "--depth", 1).stdout:
            self.skipTest("too many iterations for the simulator")
        for name in ("ani4", "bcsstk13"):
            result = run("conjugate_gradient", DATA / f"{name}.mtx")
            self.assertLess(self.iterations(result), 2000)
            print(name, result.stdout, result.stderr)


class OnChip(Example):
    def setUp(self):
        if "no clusters" in run("on_chip", "--rounds", 1).stderr:
            self.skipTest("the GPU has no clusters")

    def test_holds_its_data_on_distinct_sms(self):
        for pairs, rounds in ((1, 1), (3, 25)):
            result = run("on_chip", "--pairs", pairs, "--rounds", rounds)
            self.assertRegex(
                result.stdout, f"^{2 * pairs} blocks on {2 * pairs} SMs .*\n.* matches .* wiped", result.stderr
            )
        self.assert_refused(run("on_chip", "--pairs", 9), "--pairs")

    def test_fills_a_cluster_of_an_h100(self):
        words = run("on_chip").stdout.split()
        if "H100" not in words:
            self.skipTest("needs an H100")
        self.assertGreaterEqual(int(words[words.index("held") + 1]), 3.5 * 2**20)

    def test_multiplies_both_ways(self):
        for size in (128, 384):
            result = run("matmul_roles", "--size", size)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertGreaterEqual(result.stdout.count("matches the CPU's"), 2)
        self.assert_refused(run("matmul_roles", "--size", 300), "a multiple of 128")


class Questions(Example):
    ANY_GPU = ("communicate", "atomics", "l1", "order", "sm")

    def need_the_simulator(self):
        if "simulator" not in run("hierarchy", "--depth", 1).stdout:
            self.skipTest("needs the simulator")

    def assert_answers(self, name, **settings):
        result = run("questions", name, **settings)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, f"^{name}: .*the CPU's.*\n$")

    def test_answers_all_by_default(self):
        result = run("questions")
        self.assertEqual(result.returncode, 0, result.stderr)
        answers = dict(line.split(": ", 1) for line in result.stdout.splitlines())
        self.assertEqual(list(answers), [*self.ANY_GPU, "on_chip"])
        for answer in answers.values():
            self.assertRegex(answer, "the CPU's|^not run, since this GPU has no clusters")
        print(result.stdout, end="")

    def test_answers_one_by_name(self):
        self.assert_answers("order")
        self.assert_refused(run("questions", "l2"), '"l2"', *self.ANY_GPU)

    def test_answers_hold_on_other_schedules(self):
        self.need_the_simulator()
        for seed, blocks in enumerate((1, 2, 4, 13), 2):
            for name in self.ANY_GPU + (("on_chip",) if blocks >= 4 else ()):
                self.assert_answers(name, INTERBLOCK_SIM_SEED=str(seed), INTERBLOCK_SIM_BLOCKS=str(blocks))

    def test_the_checker_finds_the_missing_ordering(self):
        self.need_the_simulator()
        for name, file in (("atomics_relaxed", "atomics.cuh"), ("l1_message_only", "l1.cuh")):
            self.assert_refused(run("questions", name), "data race in global memory", file)


if __name__ == "__main__":
    if "no usable GPU" in run("hierarchy", "--depth", 1).stderr:
        print("skipped: there is no GPU")
        sys.exit(SKIPPED)
    unittest.main(verbosity=2)
