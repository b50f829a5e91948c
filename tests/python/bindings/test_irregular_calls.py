"""Arguments that are more than a number: what reaches the library, what comes back, and what is refused."""

import contextlib
import ctypes
import threading
from ctypes import c_char_p, c_double, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bindings.stand_in import peek, poke, stand_in
from cupola.bindings import SizeError, StatusError, _native, cufile, driver, nvrtc, runtime

OK = driver.CUresult.CUDA_SUCCESS


def launched(kernel_params, *types):
    """The values that a kernel with these parameter types would receive."""
    values = []

    def launch(function, gx, gy, gz, bx, by, bz, shared, stream, params, extra):
        values.extend(
            peek(ctype, address) for ctype, address in zip(types, peek(c_uint64, params, len(types)), strict=True)
        )

    with stand_in(driver.cuLaunchKernel, launch):
        assert driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, None, kernel_params, 0) == (OK,)
    return values


class Pair(ctypes.Structure):
    _fields_ = (("low", c_uint), ("high", c_uint))


@pytest.mark.parametrize(
    ("value", "given_as", "read_as", "expected"),
    [
        (-5, ctypes.c_int8, ctypes.c_int8, -5),
        (2**64 - 1, c_size_t, c_uint64, 2**64 - 1),
        (np.int16(7), c_int, c_int, 7),
        (c_int(9), c_int, c_int, 9),
        (3, c_float, c_float, 3.0),
        (np.float32(0.5), c_double, c_double, 0.5),
        (c_float(1.5), c_double, c_double, 1.5),
        (True, ctypes.c_bool, ctypes.c_bool, True),
        (b"Z", ctypes.c_char, ctypes.c_char, b"Z"),
        ("Z", ctypes.c_wchar, ctypes.c_wchar, "Z"),
        (0xDEADBEEF, c_void_p, c_uint64, 0xDEADBEEF),
        (c_void_p(16), c_void_p, c_uint64, 16),
        (None, c_void_p, c_uint64, 0),
        (driver.CUdeviceptr(64), c_void_p, c_uint64, 64),
        (driver.CUmemLocation(_ptr=4096), c_void_p, c_uint64, 4096),
        (driver.CUdeviceptr(64), None, c_uint64, 64),
        (driver.CUmemLocation(type=1, id=2), None, c_uint64, 2 << 32 | 1),
        (Pair(1, 2), None, c_uint64, 2 << 32 | 1),
        (Pair(1, 2), Pair, c_uint64, 2 << 32 | 1),
        (np.float32(2.5), None, c_float, 2.5),
        (driver.CUresult(2), None, c_int, 2),
    ],
    ids=lambda value: getattr(value, "__name__", type(value).__name__),
)
def test_kernel_parameter_forms(value, given_as, read_as, expected):
    assert launched(((value,), (given_as,)), read_as) == [expected]


@given(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=300))
def test_any_number_of_kernel_parameters(values):
    types = [ctypes.c_int64] * len(values)
    assert launched((values, types), *types) == values


def test_kernel_parameters_as_an_array_of_addresses():
    arguments = [np.array([2.5], np.float32), np.array([7], np.int32)]
    addresses = np.array([argument.ctypes.data for argument in arguments], np.uint64)
    assert launched(addresses, c_float, c_int) == launched(addresses.ctypes.data, c_float, c_int) == [2.5, 7]


def test_a_node_keeps_its_kernel_parameters():
    params = driver.CUDA_KERNEL_NODE_PARAMS(kernelParams=((Pair(3, 0), 2.5), (None, c_float)))
    assert launched(params.kernelParams, c_uint, c_float) == [3, 2.5]


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        (((1, 2), (c_int,)), SizeError, "has 2 values and 1 types"),
        (((2.5,), (c_int,)), TypeError, "at index 0 must be an int, not float"),
        (((1, 2**32), (c_int, c_int)), OverflowError, "at index 1 is 4294967296"),
        (((1,), (None,)), TypeError, "at index 0 must be a handle"),
        (((np.ones(3),), (None,)), TypeError, "at index 0 must be a handle"),
        (((np.ones(1),), (c_void_p,)), TypeError, "at index 0 must be an int"),
        (((b"a",), (c_char_p,)), TypeError, "GPU can read"),
        (((1,), (int,)), TypeError, "ctypes class"),
        ((1, 2), TypeError, "a pair of tuples"),
        ("text", TypeError, "a buffer or an address"),
    ],
)
def test_bad_kernel_parameters(params, error, message):
    with pytest.raises(error, match=f"'kernelParams' .*{message}"):
        driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, None, params, 0)


def test_a_grid_size_may_be_any_float_and_an_address_a_whole_one():
    with stand_in(driver.cuLaunchGrid, lambda function, width, height: 0) as calls:
        driver.cuLaunchGrid(1, 196.3, np.int64(2))
    assert calls == [(1, 196, 2)]
    assert int(driver.CUdeviceptr(4096.0)) == 4096
    for wrong in 4096.5, 2.0**60:
        with pytest.raises(TypeError, match="'dptr' must be a CUdeviceptr or an int, not float"):
            driver.cuMemFree(wrong)


def test_an_integer_that_was_made_at_an_address_passes_that_address():
    cell, seen = ctypes.c_uint64(5), []

    def launch(function, config, params, extra):
        seen.extend(peek(ctypes.c_uint64, each) for each in peek(ctypes.c_uint64, params, 2))

    values = driver.cuuint64_t(_ptr=ctypes.addressof(cell)), driver.CUdeviceptr(7)
    with stand_in(driver.cuLaunchKernelEx, launch):
        driver.cuLaunchKernelEx(driver.CUlaunchConfig(), 1, (values, (ctypes.c_void_p,) * 2), 0)
    assert seen == [ctypes.addressof(cell), 7]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: driver.cuMemAlloc("1"), TypeError, r"cuMemAlloc\(\): argument 'bytesize' must be an int, not str"),
        (lambda: driver.cuMemAlloc(-1), OverflowError, "'bytesize' is -1, which does not fit an unsigned 64-bit"),
        (lambda: driver.cuInit(2**70), OverflowError, "'Flags' is a number, which does not fit"),
        (lambda: driver.cuMemFree(np.float32(8)), TypeError, "'dptr' must be a CUdeviceptr or an int"),
        (lambda: driver.cuInit(None), TypeError, "'Flags' must be an int, not None"),
        (lambda: driver.cuInit(), TypeError, r"missing the argument 'Flags'; it takes \(Flags\)"),
        (lambda: driver.cuInit(0, 0), TypeError, "got 2 arguments"),
        (lambda: driver.cuInit(0, Flags=0), TypeError, "multiple values for argument 'Flags'"),
        (lambda: driver.cuInit(flags=0), TypeError, "unexpected keyword argument 'flags'"),
        (lambda: driver.cuStreamSynchronize(driver.CUevent(1)), TypeError, "'hStream' must be a CUstream"),
        (lambda: driver.cuMemcpy2D(driver.CUDA_MEMCPY3D()), TypeError, "'pCopy' must be a CUDA_MEMCPY2D"),
        (lambda: driver.cuModuleLoad(None), TypeError, "'fname' must be bytes or a str, not None"),
        (lambda: driver.cuLaunchHostFunc(0, print, 0), TypeError, "'fn' must be a ctypes function or its address"),
        (lambda: driver.cuMemcpyHtoD(1, bytearray(3), 4), SizeError, "'srcHost' holds 3 bytes, and the call needs 4"),
        (lambda: driver.cuMemcpyDtoH(b"abc", 1, 4), SizeError, "'dstHost' holds 3 bytes"),
        (lambda: driver.cuMemcpyDtoH(np.ones(8)[::2], 1, 4), SizeError, "'dstHost' must be contiguous"),
        (lambda: runtime.cudaMemcpy2D(bytearray(35), 16, 1, 16, 4, 3, 2), SizeError, "holds 35 bytes, .* needs 36"),
        (lambda: runtime.cudaMemcpy2D(bytearray(35), 2**63, 1, 16, 4, 3, 2), SizeError, "holds 35 bytes"),
        (lambda: driver.cuGraphAddEmptyNode(1, [1], 2), SizeError, "'dependencies' holds 1 elements, .* needs 2"),
        (lambda: driver.cuGraphAddEmptyNode(1, None, 1), SizeError, "'dependencies' holds 0 elements"),
        (lambda: driver.cuGraphAddEmptyNode(1, [1, "a"], 2), TypeError, "'dependencies' at index 1 must be"),
        (lambda: driver.cuGraphGetNodes(1, 2**40), SizeError, "'nodes' would have 1099511627776 elements"),
        (lambda: driver.cuDeviceGetName(-1, 0), SizeError, "'name' would have -1 elements"),
        (lambda: driver.cuPointerGetAttribute(9999, 1), TypeError, "no known type for the CUpointer_attribute 9999"),
        (lambda: driver.cuLinkCreate(2, [3, 4], [bytearray(9), 10]), SizeError, "INFO_LOG_BUFFER holds 9 bytes"),
        (lambda: driver.cuLinkCreate(2, [3, 4], [bytearray(9)]), SizeError, "'optionValues' holds 1 elements"),
    ],
)
def test_mistakes_are_named_before_any_call(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_handles_of_one_family_and_of_other_packages_are_accepted():
    from cuda.bindings import driver as reference

    with stand_in(driver.cuFuncLoad, lambda function: 0) as calls:
        for handle in (driver.CUkernel(1), runtime.cudaKernel_t(2), reference.CUfunction(3), None):
            driver.cuFuncLoad(handle)
    assert calls == [(1,), (2,), (3,), (0,)]


def test_a_numpy_integer_is_an_address_and_an_array_is_memory():
    array = np.zeros(1, np.uint64)
    with stand_in(driver.cuMemFreeHost, lambda address: 0) as calls:
        driver.cuMemFreeHost(np.uint64(4096))
        driver.cuMemFreeHost(array)
    assert calls == [(4096,), (array.ctypes.data,)]


def test_outputs_are_decoded_only_on_success():
    with stand_in(driver.cuGetErrorName, lambda error, out: poke(c_uint64, out, 0xBAD) or 1):
        assert driver.cuGetErrorName(5) == (driver.CUresult.CUDA_ERROR_INVALID_VALUE, None)


def test_the_checked_form_raises_and_drops_the_status():
    with stand_in(driver.cuMemGetInfo, lambda free, total: poke(c_size_t, free, 1) or poke(c_size_t, total, 2)):
        assert driver.checked.cuMemGetInfo() == (1, 2)
    with (
        stand_in(driver.cuMemAlloc, lambda out, size: 2),
        pytest.raises(StatusError, match=r"^CUDA_ERROR_OUT_OF_MEMORY: cuMemAlloc\(bytesize=64\): \w") as caught,
    ):
        driver.checked.cuMemAlloc(64)
    assert (caught.value.status, caught.value.call) == (2, "cuMemAlloc(bytesize=64)")


def test_a_linker_keeps_its_options_and_logs():
    log = np.zeros(16, np.uint8)
    address = log.ctypes.data
    with stand_in(driver.cuLinkCreate, lambda count, keys, values, out: 0) as calls:
        _, state = driver.cuLinkCreate(2, [3, 4], [log, 16])
    del log
    assert (peek(c_int, calls[0][1], 2), peek(c_uint64, calls[0][2], 2), int(state)) == ([3, 4], [address, 16], 0)


def test_jit_options_that_are_arrays():
    option, seen = driver.CUjit_option, []

    def load(out, image, count, keys, values):
        names, addresses = peek(c_uint64, values, 2)
        seen.extend([peek(c_char_p, names, 2), peek(c_uint64, addresses, 2)])

    with stand_in(driver.cuModuleLoadDataEx, load):
        options = [option.CU_JIT_GLOBAL_SYMBOL_NAMES, option.CU_JIT_GLOBAL_SYMBOL_ADDRESSES]
        driver.cuModuleLoadDataEx(b"code", 2, options, [[b"a", "b"], [8, 16]])
    assert seen == [[b"a", b"b"], [8, 16]]


def test_attribute_values_that_cuda_bindings_cannot_read():
    with stand_in(driver.cuPointerGetAttribute, lambda out, attribute, pointer: poke(c_int, out, -2)):
        ordinal = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        assert driver.cuPointerGetAttribute(ordinal, 1) == (OK, -2)
    with stand_in(driver.cuMemPoolGetAttribute, lambda pool, attribute, out: poke(c_int, out, 1)):
        _, kind = driver.cuMemPoolGetAttribute(1, driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_LOCATION_TYPE)
    assert kind is driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE


def test_locations_need_room_for_each_part_of_the_range():
    with stand_in(driver.cuMemGetLocationInfo, lambda address, size, summary, sampling, out: 0) as calls:
        driver.cuMemGetLocationInfo(1, 8, 8, 0, driver.CUmemLocation())
        driver.cuMemGetLocationInfo(1, 9, 4, 0, bytearray(24))
        with pytest.raises(SizeError):
            driver.cuMemGetLocationInfo(1, 9, 8, 0, driver.CUmemLocation())
    assert len(calls) == 2


def test_a_luid_and_a_border_colour_are_whole():
    with stand_in(driver.cuDeviceGetLuid, lambda luid, mask, device: poke(c_uint64, luid, 1 << 56)):
        assert driver.cuDeviceGetLuid(0) == (OK, bytes(7) + b"\x01", 0)
    colour = []
    with stand_in(driver.cuTexRefSetBorderColor, lambda texture, values: colour.extend(peek(c_float, values, 4))):
        driver.cuTexRefSetBorderColor(1, [1, 2, 3, 4])
    with stand_in(driver.cuTexRefGetBorderColor, lambda values, texture: poke(c_float, values, *colour)):
        assert driver.cuTexRefGetBorderColor(1) == (OK, [1, 2, 3, 4])


def test_structs_that_the_driver_completes_are_written_back():
    groups = [driver.CU_DEV_SM_RESOURCE_GROUP_PARAMS() for _ in range(2)]

    def split(result, count, whole, rest, flags, params):
        poke(c_uint, params + driver.sizeof(type(groups[0])), 16)

    with stand_in(driver.cuDevSmResourceSplit, split):
        driver.cuDevSmResourceSplit(2, driver.CUdevResource(), 0, groups)
    assert [group.smCount for group in groups] == [0, 16]


def test_a_ctypes_callback_outlives_its_last_reference():
    seen = []
    with stand_in(driver.cuLaunchHostFunc, lambda stream, function, data: 0) as calls:
        driver.cuLaunchHostFunc(0, ctypes.CFUNCTYPE(None, c_void_p)(seen.append), 42)
    for _ in range(2):
        ctypes.CFUNCTYPE(None, c_void_p)(calls[0][1])(calls[0][2])
    assert seen == [42, 42]


def test_other_threads_run_while_a_call_blocks():
    libc, semaphore = ctypes.CDLL(None), ctypes.create_string_buffer(64)
    libc.sem_init(semaphore, 0, 0)
    _native.substitute(driver.cuStreamSynchronize, ctypes.cast(libc.sem_wait, c_void_p).value)
    try:
        threading.Timer(0.02, libc.sem_post, [semaphore]).start()
        assert driver.cuStreamSynchronize(ctypes.addressof(semaphore)) == (OK,)
    finally:
        _native.substitute(driver.cuStreamSynchronize, 0)


def test_filling_a_bytes_object_of_one_byte_leaves_the_shared_one_alone():
    with (
        stand_in(nvrtc.nvrtcGetProgramLogSize, lambda program, out: poke(c_size_t, out, 1)),
        stand_in(nvrtc.nvrtcGetProgramLog, lambda program, log: poke(ctypes.c_char, log, b"\0")),
    ):
        nvrtc.nvrtcGetProgramLog(1, bytes([32]))
    assert bytes([32])[0] == 32


@pytest.mark.parametrize(
    ("returned", "errno", "status", "text"),
    [(-1, 5, 5, "errno 5: Input/output error"), (-1, 5022, 5022, "INVALID_VALUE"), (-5022, 0, 5022, "INVALID_VALUE")],
)
def test_each_way_in_which_a_cufile_read_fails(returned, errno, status, text):
    def read(handle, buffer, size, file_offset, buffer_offset):
        ctypes.set_errno(errno)
        return returned

    with stand_in(cufile.read, read, ctypes.c_ssize_t), pytest.raises(cufile.cuFileError, match=text) as caught:
        cufile.read(1, 2, 3, 0, 0)
    assert caught.value.status == status


def test_cufile_statuses():
    with stand_in(cufile.stats_start, lambda: 801 << 32, c_uint64):
        assert cufile.stats_start() is None
    with (
        stand_in(cufile.stats_start, lambda: 700 << 32 | 5011, c_uint64),
        pytest.raises(cufile.cuFileError, match=r"^CUDA_DRIVER_ERROR \(5011\).*CUDA_ERROR_ILLEGAL_ADDRESS"),
    ):
        cufile.stats_start()
    with stand_in(cufile.use_count, lambda: 3, ctypes.c_long):
        assert cufile.use_count() == 3


def test_a_result_that_is_kept_never_changes():
    numbers = iter(range(1, 9))
    with stand_in(driver.cuCtxGetCurrent, lambda out: poke(c_uint64, out, next(numbers))):
        results = [driver.cuCtxGetCurrent() for _ in range(3)]
        contexts = [driver.cuCtxGetCurrent()[1] for _ in range(3)]
    assert [int(context) for _, context in results] + [*map(int, contexts)] == [1, 2, 3, 4, 5, 6]


@given(
    st.integers(-(2**65), 2**65) | st.builds(lambda bits, less: 2**bits - less, st.integers(0, 64), st.integers(0, 1))
)
def test_an_integer_arrives_whole_or_is_refused(number):
    for function, ctype, fits in [
        (driver.cuMemFree, c_uint64, 0 <= number < 2**64),
        (driver.cuInit, c_uint, 0 <= number < 2**32),
        (runtime.cudaSetDevice, c_int, -(2**31) <= number < 2**31),
    ]:
        with stand_in(function, lambda word: 0) as calls, contextlib.suppress(OverflowError):
            function(number)
        assert [ctype(word).value for (word,) in calls] == [number] * fits
