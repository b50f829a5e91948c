"""The kinds of operand, each with its edge values and a way to draw random ones. Every value is bits in a uint64."""

import functools
import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

CASES = 4096
U = np.uint64


def noise(seed, rows=1):
    """Random words that, unlike NumPy's, stay the same in every release."""
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(8 * rows * CASES), "<u8").reshape(rows, CASES)


@dataclass(frozen=True)
class Float:
    exponent: int
    fraction: int

    @property
    def bits(self):
        return 1 + self.exponent + self.fraction

    @property
    def bias(self):
        return (1 << self.exponent - 1) - 1

    def encode(self, values):
        """The bits of numbers in range, rounded in any direction."""
        if self.bits == 16 and self.exponent == 8:
            return F32.encode(values) >> U(16)
        return np.asarray(values, f"f{self.bits // 8}").view(f"u{self.bits // 8}").astype(U)

    def decode(self, bits):
        if self.bits == 16 and self.exponent == 8:
            return F32.decode(bits << U(16))
        with np.errstate(invalid="ignore"):
            return bits.astype(f"u{self.bits // 8}").view(f"f{self.bits // 8}").astype("f8")

    def edges(self):
        one, infinity = self.bias << self.fraction, 2 * self.bias + 1 << self.fraction
        normal = 1 << self.fraction
        subnormal = [0, 1, normal // 2, normal - 1]
        finite = [normal, normal + 1, one - 1, one, one + 1, one - (self.fraction + 1 << self.fraction), infinity - 1]
        special = [infinity, infinity + 1, infinity + normal // 2 + 5]
        sizes = subnormal + finite + special + self.encode([0.5, 1.5, 2, 2.5, 3]).tolist()
        return tuple(sign << self.bits - 1 | size for size in sizes for sign in (0, 1))

    def limits(self):
        """The values around those at which a conversion overflows, underflows or ties."""
        centres = [2.0**power for power in (-150, -149, -126, -25, -24, -14, 7, 8, 15, 16, 31, 32, 63, 64, 128)]
        centres += [127.5, 255.5, 32767.5, 65504, 65520, 65535.5, 1 + 2**-8, 1 + 2**-11, 1 + 2**-24, 2.0**128 - 2**103]
        fitting = [value for value in centres if 1 - self.bias - self.fraction <= math.log2(value) < self.bias + 0.99]
        around = [bits + step for bits in self.encode(fitting).tolist() for step in (-1, 0, 1)]
        return tuple(sign << self.bits - 1 | size for size in around for sign in (0, 1))

    def draw(self, words):
        """Any bits, numbers near 1, large integers and tiny numbers. Half have trailing zeros, which make ties."""
        bits, style, power, zeros = words
        exponents = [U(self.bias - 6) + power % U(12), U(self.bias) + power % U(min(66, self.bias)), power % U(3)]
        exponent = np.choose((style % U(5)).astype(int), [power % U(2 * self.bias + 2), exponents[0], *exponents])
        cleared = zeros % U(self.fraction) * (style >> U(63))
        fraction = (bits & U((1 << self.fraction) - 1)) >> cleared << cleared
        return bits >> U(63) << U(self.bits - 1) | exponent << U(self.fraction) | fraction


F16, BF16, F32, F64 = Float(5, 10), Float(8, 7), Float(8, 23), Float(11, 52)


@dataclass(frozen=True)
class Kind:
    register: str
    draw: Callable
    edges: tuple = ()
    # The format of the floats that the register holds, if it holds any.
    format: Float | None = None

    @property
    def bits(self):
        return 8 if self.register == "pred" else int(self.register[1:])


def integer(bits):
    top, mask = 1 << bits - 1, (1 << bits) - 1
    sizes = [0, 1, 2, 3, 7, top, top - 1, mask // 3]
    sizes += [(1 << power) - less for power in (7, 8, 15, 16, 23, 24, 31, 32, 53) if power < bits for less in (0, 1)]

    def draw(words):
        value, style, shift, zeros = words
        cleared = zeros % U(bits) * (style % U(4) == 0)
        value = (value & U(mask)) >> shift % U(bits) * (style >> U(63)) >> cleared << cleared
        return np.where(style & U(4), -value, value) & U(mask)

    return Kind(f"b{bits}", draw, tuple(dict.fromkeys(sign * size & mask for size in sizes for sign in (1, -1))))


def pair(half):
    """Two 16-bit values in a register."""
    edges = tuple(low | high << 16 for low, high in zip(half.edges, half.edges[7:] + half.edges[:7], strict=True))
    return Kind("b32", lambda words: half.draw(words) | half.draw(words[::-1]) << U(16), edges, half.format)


def below(limit, *edges, register="b32"):
    return Kind(register, lambda words: words[0] % U(limit), edges)


def between(low, high, format, steps=1 << 40, edges=()):
    def draw(words):
        return format.encode(low + (high - low) * (words[0] % U(steps)) / steps)

    return Kind(f"b{format.bits}", draw, tuple(format.encode(edges).tolist()), format)


def alike_in_a_warp(register, count, scale):
    """Among `count` values. In half of the warps all lanes agree."""

    def draw(words):
        first = words[:, ::32].repeat(32, axis=1)
        return np.where(first[1] & U(1), first[0], words[0]) % U(count) * U(scale)

    return Kind(register, draw)


KINDS = {
    "pred": below(2, 0, 1, register="pred"),
    **{f"{letter}{bits}": integer(max(bits, 16)) for letter in "bsu" for bits in (8, 16, 32, 64)},
    "shift": below(70, 0, 1, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 257, 1 << 31, (1 << 32) - 1),
    "field": below(70, 0, 1, 8, 31, 32, 33, 63, 64, 65, 255),
    "lane": below(32),
    "offset": Kind("b32", lambda words: words[0] % U(17) - U(8) & U(0xFFFFFFFF)),
    "width": Kind("b32", lambda words: U(32) - (U(1) << words[0] % U(6)) << U(8) | (words[1] & U(1)) * U(31)),
    "vote": alike_in_a_warp("pred", 2, 1),
    "few32": alike_in_a_warp("b32", 5, 0x30000001),
    "few64": alike_in_a_warp("b64", 5, 1 << 40),
    "size": below(17),
    "index": Kind("b32", lambda words: words[0] % U(14) - U(3) & U(0xFFFFFFFF)),
    "texel": between(-3, 11, F32, edges=np.arange(-2, 10, 0.5)),
    "fraction": between(-1.5, 2.5, F32, edges=np.arange(-1.25, 2.25, 0.125)),
    "level": between(-1, 4, F32, edges=np.arange(0, 3, 0.25)),
    "angle": between(-math.pi, math.pi, F32),
}
for name, format in {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64}.items():
    register = "b16" if format.bits == 16 else name
    KINDS[name] = Kind(register, format.draw, format.edges(), format)
    KINDS[f"limit_{name}"] = Kind(register, format.draw, format.edges() + format.limits(), format)
    # Sums of products of the first are exact, in any order.
    KINDS[f"whole_{name}"] = between(-4, 4, format, steps=8)
    KINDS[f"real_{name}"] = between(-2, 2, format)
KINDS |= {f"{name}x2": pair(kind) for name, kind in KINDS.items() if name.endswith("f16")}


@functools.cache
def operands(names):
    """A row for each operand, and a column for each case.

    Even cases combine edge values, in every way if there is room. All other cases are random.
    """
    kinds = [KINDS[name] for name in names]
    rows = np.zeros((len(kinds), CASES), U)
    counts = [len(kind.edges) or 1 for kind in kinds]
    total = math.prod(counts)
    order = np.argsort(noise("order")[0, : min(total, CASES // 2)], kind="stable")
    for at, kind in enumerate(kinds):
        words = noise(f"operand {at}", 5)
        rows[at] = kind.draw(words[:4])
        if kind.edges:
            picks = order // math.prod(counts[:at]) if total <= CASES // 2 else words[4, : CASES // 2] >> U(32)
            rows[at, : 2 * len(picks) : 2] = np.array(kind.edges, U)[picks % counts[at]]
    return rows
