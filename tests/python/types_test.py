"""Which arrays, values and dtypes suit which C++ types. They need no GPU."""

from functools import cache

import interblock as ib
import numpy as np
import pytest
from stand_ins import ADDRESS, Array

SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda/atomic>
#include <cuda/std/array>
#include <cuda/std/complex>
#include <cuda/std/cstddef>
#include <cuda/std/tuple>
#include <interblock/interblock.cuh>
enum class colour : short { red };
struct point { float x, y, z; };
struct box { point corners[2]; };
struct record { unsigned words[4]; };
struct mixed { int whole; float part; };
struct alignas(16) padded { float a, b, c; };
struct made { made(); double value; };
struct flags { unsigned x : 3, y : 5; };
union either { float real; int whole; };
struct huge { float values[100000]; };
struct wrapped { cuda::std::tuple<int, float> both; cuda::atomic<int> count; const float& other; };
struct derived : record { unsigned more[4] = {}; };
using halves = cuda::std::array<__half, 8>;
struct nothing {};
struct hidden;
using row = float[4];
using rows = float[][4];
using function = int(int);
"""
# For each pointee, arrays that it takes and arrays that it refuses.
POINTEES = {
    "float": ("<f4", "<f8 <i4 >f4 |u1 <c8 |V4"),
    "const volatile int": ("<i4", "<u4 >i4"),
    "__half": ("<f2 |u1 |V2", "<f4 <V2 <i2 <u2 |i1 >f2"),
    "const __nv_bfloat16": ("<V2 <u2 |u1", "<f4 <f2 <i2 >u2"),
    "__nv_fp8_e4m3": ("|u1 <V1", "<f1 <f2 <f4 |i1 |b1"),
    "__nv_fp8_e5m2": ("|u1 <f1", "<f2"),
    "__nv_fp8x4_e4m3": ("|u1", "<f4 <f1"),
    "__half2": ("<f2 |u1", "<V2 <f4"),
    "__nv_bfloat162": ("<V2 <u2", "<f2 <f4"),
    "float2": ("<f4 <c8", "<f8 <c16"),
    "float4": ("<f4 |u1 |i1 |V16", "<f8 <f2 <i4 <u4 >f4"),
    "int2": ("<i4 <u4", "<i8 <f4"),
    "uchar4": ("|u1", "<f4 <i4"),
    "cuda::std::complex<float>": ("<c8 <f4", "<c16 <f8 >c8"),
    "cuda::std::complex<double>": ("<c16", "<c8"),
    "bool": ("|b1 |u1", "<f4 <i8"),
    "char": ("|i1 <f4 >f8", ""),
    "unsigned char": ("|u1 <f4", ""),
    "cuda::std::byte": ("<f8", ""),
    "char16_t": ("<u2", "|u1 <f2"),
    "colour": ("<i2", "<i4 <f2"),
    "point": ("<f4 |u1", "<f8 <i4"),
    "box": ("<f4 |u1 <u8", "<f8 <i4"),
    "record": ("<u4 <i4 |u1 <u8", "<f4 <i8 >u4"),
    "mixed": ("|u1 <i4 <f8", ">i4 |O"),
    "padded": ("<f4", ">f4"),
    "made": ("<f8", ""),
    "flags": ("<u4", ""),
    "either": ("<f4 <i4", ""),
    "wrapped": ("|u1 <i4", ""),
    "derived": ("<u4", "<f4"),
    "halves": ("<f2", "<V2"),
    "nothing": ("|u1", ""),
    "row": ("<f4", "<f8"),
    "float*": ("<u8 <i8", "<f4 <i4"),
    **dict.fromkeys(["void", "const void", "hidden", "rows", "function"], ("<f4 |u1 >i2", "")),
    "huge": ("", ">f4"),
}
VALUES = ["__half", "__nv_bfloat16", "__half2", "float2", "cuda::std::complex<float>", "mixed"]


@cache
def compiled(parameters):
    return ib.Kernel(SOURCE + f"__global__ void k({parameters}) {{}}", "k", arch="sm_90")


@pytest.fixture
def launch(cuda):
    """Gives one parameter of a kernel an argument, and says whether the kernel was launched."""
    arguments = {f"{name}*": None for name in POINTEES}
    arguments |= {name: bytes(size) for name, size in zip(VALUES, [2, 2, 4, 8, 8, 8], strict=True)}
    kernel = cuda.adopt(compiled(", ".join(arguments)))

    def call(parameter, argument):
        kernel.launch(1, 1, 0, *(arguments | {parameter: argument}).values())
        return cuda.calls.pop() == "launch"

    return call


@pytest.mark.parametrize("pointee", POINTEES)
def test_a_pointer_takes_only_what_it_would_read_rightly(launch, pointee):
    taken, refused = POINTEES[pointee]
    for typestr in taken.split():
        assert launch(f"{pointee}*", Array(typestr))
    for typestr in refused.split():
        with pytest.raises(TypeError, match=r"parameter \d+ of k points to .*, but the array holds"):
            launch(f"{pointee}*", Array(typestr))


def test_an_arrays_own_dtype_tells_the_small_floats_apart(launch):
    assert launch("const __nv_bfloat16*", Array("<f2", dtype="torch.bfloat16"))
    assert launch("__nv_fp8_e4m3*", Array("<V1", dtype="float8_e4m3fn"))
    with pytest.raises(TypeError, match="points to float16, but the array holds bfloat16"):
        launch("__half*", Array("<f2", dtype="torch.bfloat16"))
    with pytest.raises(TypeError, match="points to float8_e4m3fn, but the array holds float8_e4m3fnuz"):
        launch("__nv_fp8_e4m3*", Array("<V1", dtype="float8_e4m3fnuz"))


def records(dtype):
    return Array(np.dtype(dtype).str, descr=np.dtype(dtype).descr)


def test_records_must_have_the_size_and_the_numbers_of_the_structure(launch):
    assert launch("point*", records("f4,f4,f4"))
    assert launch("box*", records("f4,f4,f4"))
    assert launch("mixed*", records("i4,f4"))
    for pointee, dtype in [("point", "f4,i4,f4"), ("padded", "f4,f4,f4"), ("mixed", "i1,f4"), ("mixed", ">i4,f4")]:
        with pytest.raises(TypeError, match="holds records"):
            launch(f"{pointee}*", records(dtype))


@pytest.mark.parametrize(
    ("pointee", "typestr", "alignment"), [("float", "<f4", 4), ("float4", "<f4", 16), ("padded", "|u1", 16)]
)
def test_an_array_must_be_aligned_for_the_pointee(launch, pointee, typestr, alignment):
    assert launch(f"{pointee}*", Array(typestr, address=ADDRESS + alignment))
    with pytest.raises(ib.Error, match=f"aligned to {alignment} bytes, but the array starts {alignment // 2}"):
        launch(f"{pointee}*", Array(typestr, address=ADDRESS + alignment // 2))


def test_an_array_holds_whole_pointees_but_a_buffer_may_have_room_to_spare(launch):
    assert launch("point*", Array("|u1", (100,)))
    assert launch("point*", Array("<f4", (0, 3), address=0, strides=(4, 4)))
    for pointee, array in [("float4", Array("<f4", (5, 3))), ("point", Array("|u1", (11,)))]:
        with pytest.raises(ib.Error, match="not a whole number"):
            launch(f"{pointee}*", array)


def test_only_a_pointer_to_const_takes_a_read_only_array(launch):
    assert launch("const __nv_bfloat16*", Array("<V2", read_only=True))
    assert launch("const void*", Array("<f4", read_only=True))
    for pointee in ("float", "void", "char"):
        with pytest.raises(ib.Error, match="read-only array, but the kernel may write"):
            launch(f"{pointee}*", Array("<f4", read_only=True))


def test_a_mask_is_refused(launch):
    assert launch("float*", Array("<f4", mask=None))
    with pytest.raises(ib.Error, match="parameter 0 of k has a mask"):
        launch("float*", Array("<f4", mask=Array("|b1")))


@pytest.mark.parametrize(
    ("parameter", "taken", "refused"),
    [
        ("__half", [np.float16(1), np.ones(1, "f2")], [np.int16(1), np.uint16(1), np.ones(1, ">f2"), np.float32(1)]),
        ("__nv_bfloat16", [np.uint16(0x3F80), b"\x80\x3f"], [np.float16(1), np.int16(1), 1.0]),
        ("__half2", [np.ones(2, "f2")], [np.float32(1)]),
        ("float2", [np.ones(2, "f4"), np.complex64(1)], [np.float64(1), np.ones(2, "i4")]),
        ("cuda::std::complex<float>", [np.complex64(1)], [np.float64(1), np.complex128(1)]),
        ("mixed", [np.ones(1, "i4,f4"), np.int64(0)], [np.ones(1, ">i4,f4"), np.array([None])]),
    ],
)
def test_a_value_must_have_the_type_and_not_just_its_size(launch, parameter, taken, refused):
    assert all(launch(parameter, value) for value in taken)
    for value in refused:
        with pytest.raises(TypeError, match=r"parameter \d+ of k is "):
            launch(parameter, value)


@pytest.mark.parametrize(
    ("message", "values", "taken", "refused"),
    [
        ("int", np.int32([7]), [None, np.int32], [np.float32, np.uint32, ">i4"]),
        ("__half", np.float16([7]), [None, np.float16], [np.int16]),
        ("point", np.float32([[1, 2, 3]]), [("f4", 3)], [("i4", 3), (">f4", 3), "f8,f4"]),
    ],
)
def test_a_result_is_read_as_its_own_type(cuda, message, values, taken, refused):
    flow = ib.Dataflow(compiled(f"interblock::dataflow_ref<{message}>"), ib.Graph(1), 0)
    cuda.outputs = values.tobytes()
    assert all(flow.results(0, dtype).tolist() == values.tolist() for dtype in taken)
    for dtype in refused:
        with pytest.raises(TypeError, match=r"a message is .*, but the dtype holds"):
            flow.results(0, dtype)


def test_tasks_without_messages_have_no_results(cuda):
    flow = ib.Dataflow(compiled("interblock::dataflow_ref<void>"), ib.Graph(1), 0)
    with pytest.raises(TypeError, match="no outputs"):
        flow.results(0)
