import ctypes
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from emulator.kernels.source import output


def test_recursion(source):
    assert source.run("recursion", 1, 48, output(48)).tolist() == [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89] * 4


def test_loops_of_different_lengths(source):
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    assert source.run("collatz", 1, 100, output(100)).tolist() == [steps(n) for n in range(1, 101)]


def test_function_pointers(source):
    assert source.run("function_pointers", 1, 40, output(40)).tolist() == [(2 * t, t * t, -t)[t % 3] for t in range(40)]


def test_virtual_calls_on_the_heap(source):
    source.run("make_shapes", 1, 64)
    assert source.run("measure_shapes", 1, 64, output(64)).tolist() == [t * t if t % 2 else 2 * t for t in range(64)]


def test_malloc(source):
    assert source.run("linked_lists", 4, 40, output(160)).tolist() == [0, 0, 1, 3, 6, 10, 15, 21] * 20


def test_switch_and_local_arrays(source, random):
    def interpret(first, program):
        stack = [first]
        for step, code in enumerate(program):
            top = stack[-1]
            if code == 0:
                stack.append(step)
            elif code == 6:
                del stack[(len(stack) + 1) // 2 :]
            else:
                stack[-1] = {1: top + stack[0], 2: top * 77, 3: ~top, 4: top // 3, 5: top << 5, 7: top ^ 0x55}[code]
                stack[-1] %= 2**32
        return stack[-1]

    programs = random.integers(0, 8, (64, 16), "u1")
    results = source.run("stack_machine", 1, 64, programs, output(64, "u4"))
    assert results.tolist() == [interpret(*thread) for thread in enumerate(programs)]


def test_padding_is_no_fault(source):
    padded = np.dtype([("tag", "i1"), ("small", "i2"), ("large", "f8")], align=True)
    records = source.run("padded_structs", 1, 32, np.array([(10, -3, 0.5)], padded)[0], output(64, padded)).tolist()
    assert records[:32] == [(10 + t, -3, 0.5 + t) for t in reversed(range(32))]
    assert records[32:] == [(10 + t, -6, 1 + 2 * t) for t in range(32)]


def test_masked_lanes_are_no_fault(source):
    assert source.run("masked_lanes", 1, 32, 21, output(1)) == 21 * 22 // 2


def test_a_return_before_a_barrier(source):
    assert source.run("early_return", 1, 128, 50, output(50)).tolist() == list(reversed(range(50)))


def test_a_shuffle_across_branches(source):
    result = source.run("shuffle_across_branches", 1, 32, output(32))
    assert result.tolist() == [t - 1 if t % 2 else -10 * (t + 1) for t in range(32)]


def test_128_bit_integers(source, random):
    bases, modulus = random.integers(0, 2**64, 32, "u8"), 2**64 - 59
    powers = source.run("modular_powers", 1, 32, bases, modulus, output(32, "u8"))
    assert powers.tolist() == [pow(int(base), 1000 + t, modulus) for t, base in enumerate(bases)]


def test_packed_bytes(source, random):
    a, b = random.integers(0, 256, (2, 64, 4))
    result = source.run("packed_bytes", 1, 64, a.astype("u1"), b.astype("u1"), output((64, 4, 4), "u1"))
    assert_array_equal(result[:, :3], np.stack([np.minimum(a + b, 255), abs(a - b), np.maximum(a, b)], 1))
    assert_array_equal(result.view("u4")[:, 3, 0], abs(a - b).sum(1))


@pytest.mark.parametrize(("name", "dtype"), [("float_mathematics", "f4"), ("double_mathematics", "f8")])
def test_libdevice(source, random, name, dtype):
    given = random.uniform(0.01, 7, 128).astype(dtype)
    x, large = given.astype("f8"), (given * given.dtype.type(1e9)).astype("f8")
    expected = [np.sin(x), np.cos(large), np.tan(x), np.arcsin(x / 8), np.arctan2(x, 2), np.exp(x), np.expm1(x)]
    expected += [np.log(x), np.log1p(x), np.log10(x), np.sqrt(x), np.cbrt(x), x**2.5, np.sinh(x), np.tanh(x)]
    expected += [list(map(function, x)) for function in (math.erf, math.erfc, math.gamma)]
    expected += [np.hypot(x, 3), np.fmod(x, 0.75), np.rint(x)]
    results = source.run(name, 1, 128, given, output((len(expected), 128), dtype))
    assert_allclose(results, expected, rtol=10 * np.finfo(dtype).eps)


def test_printf(source, capfd):
    source.run("print", 1, 64, np.frombuffer(b"word\0", "u1").copy())
    ctypes.CDLL(None).fflush(None)
    lines = [f"word {t:3} 0xff {-(2**40)} {t / 8:.2f} 1.000000e+100 z ab  |%" for t in (1, 33)]
    assert sorted(capfd.readouterr().out.splitlines()) == lines
