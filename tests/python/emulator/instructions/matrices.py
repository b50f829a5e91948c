"""ldmatrix, mma and wmma.

Floats are small whole numbers, whose sums are exact in any order, and then reals between -2 and 2. PTX leaves the
rounding of those open, so they show that the emulator rounds as the recorded GPU does.
"""

import re

from emulator.instructions.form import form, spellings, vector

BITS = {"f64": 64, "f32": 32, "s32": 32, "tf32": 32, "f16": 16, "bf16": 16, "s8": 8, "u8": 8, "s4": 4, "u4": 4, "b1": 1}
LAYOUTS = spellings("row|col row|col")


def kind(type, values):
    packed = {"f16": "f16x2", "bf16": "bf16x2", "tf32": "f32", "f32": "f32", "f64": "f64"}
    return f"{values}_{packed[type]}" if type in packed else "b32"


def sizes(shape):
    return map(int, re.findall(r"\d+", shape))


def share(type, rows, columns):
    """How many registers each lane needs for its part of a matrix."""
    return rows * columns * BITS[type] // (32 * max(32, BITS[type]))


def variants(name, types, counts, body):
    operand, sum = types
    for values in ["whole", "real"] if sum != "s32" else ["whole"]:
        operands = f"{kind(operand, values)} " * (counts[0] + counts[1]) + f"{kind(sum, values)} " * counts[2]
        results = f"{kind(sum, values)} " * counts[2]
        if values == "whole":
            yield form(name, results, operands, body)
        elif ".row.col" in name:
            yield form(f"{name} of reals", results, operands, body)


def mma(shapes, a, b, sum, before="", after=""):
    for shape in spellings(shapes):
        m, n, k = sizes(shape)
        x, y, z = counts = share(a, m, k), share(b, k, n), share(sum, m, n)
        body = f"$ {vector('d', z)}, {vector('a', x)}, {vector('a', y, x)}, {vector('a', z, x + y)}"
        name = f"mma.sync.aligned.{shape}.row.col{before}.{sum}.{a}.{b}.{sum}{after}"
        yield from variants(name, (a, sum), counts, body)


def mmas():
    for type, sum in [("f16", "f16"), ("f16", "f32"), ("bf16", "f32")]:
        yield from mma("m16n8k8|m16n8k16", type, type, sum)
    yield from mma("m16n8k4|m16n8k8", "tf32", "tf32", "f32")
    yield from mma("m8n8k4", "f64", "f64", "f64")
    for shapes, bits in [("m8n8k16|m16n8k16|m16n8k32", 8), ("m8n8k32|m16n8k32|m16n8k64", 4)]:
        for types in spellings(f"s{bits}|u{bits} s{bits}|u{bits}"):
            yield from mma(shapes, *types.split("."), "s32")
        yield from mma(shapes, f"s{bits}", f"s{bits}", "s32", before=".satfinite")
    for operation in ["xor", "and"]:
        yield from mma("m8n8k128|m16n8k128|m16n8k256", "b1", "b1", "s32", after=f".{operation}.popc")


def through_shared(move, letter, count, first, offset, width):
    """Moves each lane's registers to or from its own piece of the matrix at `offset`."""
    lines = [f"mad.lo.u32 %t31, %lane, {count * width}, %shared"]
    for at in range(count):
        register, place = f"%{letter}{first + at}", f"[%t31+{offset + at * width}]"
        lines.append(
            f"{move}.shared.b{8 * width} " + (f"{place}, {register}" if move == "st" else f"{register}, {place}")
        )
    return lines


def wmma(shape, layouts, type, sum, operation=""):
    """A fragment's layout is not documented, so the matrices come from memory and go back there."""
    m, n, k = sizes(shape)
    x, y, z = counts = share(type, m, k), share(type, k, n), share(sum, m, n)
    width, letter = (8, "x") if type == "f64" else (4, "t")
    a, b = (8, 8) if type == "f16" else (x, y)
    fragments = [vector(letter, a), vector(letter, b, a), vector(letter, z, a + b)]
    first, second = layouts.split(".")
    strides = [k if first == "row" else m, n if second == "row" else k, n if first == "row" else m]
    lines = []
    for at, count in enumerate(counts):
        lines += through_shared("st", "a", count, [0, x, x + y][at], 1024 * at, width)
    lines.append("bar.sync 0")
    for at, (layout, element) in enumerate([(first, type), (second, type), (first, sum)]):
        opcode = f"wmma.load.{'abc'[at]}.sync.aligned.{layout}.{shape}.shared.{element}"
        lines.append(f"{opcode} {fragments[at]}, [%shared+{1024 * at}], {strides[at]}")
    lines.append(f"$ {fragments[2]}, {', '.join(fragments)}")
    lines.append(f"wmma.store.d.sync.aligned.{first}.{shape}.shared.{sum} [%shared+3072], {fragments[2]}, {strides[2]}")
    lines += ["bar.sync 0", *through_shared("ld", "d", z, 0, 3072, width)]
    types = f"{sum}.{sum}" if type == "f16" else f"{sum}.{type}.{type}.{sum}"
    name = f"wmma.mma{operation}.sync.aligned.{layouts}.{shape}.{types}"
    return variants(name, (type, sum), counts, "; ".join(lines))


def wmmas():
    for shape in ["m16n16k16", "m32n8k16", "m8n32k16"]:
        for type, sum in [("f16", "f16"), ("f16", "f32"), ("bf16", "f32"), ("s8", "s32"), ("u8", "s32")]:
            # A row of 8 bytes would break the rule that strides are multiples of 16.
            for layouts in ["row.col"] if BITS[type] == 8 and shape != "m16n16k16" else LAYOUTS:
                yield from wmma(shape, layouts, type, sum)
    for layouts in LAYOUTS:
        yield from wmma("m16n16k8", layouts, "tf32", "f32")
        yield from wmma("m8n8k4", layouts, "f64", "f64")
    for type in ["s4", "u4"]:
        yield from wmma("m8n8k32", "row.col", type, "s32")
    for operation in ["xor", "and"]:
        yield from wmma("m8n8k128", "row.col", "b1", "s32", f".{operation}.popc")


def fragments():
    """Programs rely on which lane holds which element, though that is not documented."""
    fill = "; ".join([*through_shared("st", "a", 8, 0, 0, 4), "bar.sync 0"])
    for shape in ["m16n16k16", "m32n8k16", "m8n32k16"]:
        m, n, k = sizes(shape)
        for part, type, rows, columns in [
            ("a", "f16", m, k),
            ("b", "f16", k, n),
            ("c", "f16", m, n),
            ("c", "f32", m, n),
        ]:
            count = share(type, rows, columns) if part == "c" else 8
            body = f"{fill}; $ {vector('d', count)}, [%shared], {columns}"
            yield form(f"wmma.load.{part}.sync.aligned.row.{shape}.shared.{type}", "b32 " * count, "b32 " * 8, body)


def moves():
    fill = "; ".join([*through_shared("st", "a", 4, 0, 0, 4), "bar.sync 0"])
    # Lanes name the rows out of order.
    row = "mul.lo.u32 %t0, %lane, 13; and.b32 %t0, %t0, 31; mad.lo.u32 %t0, %t0, 16, %shared"
    for count in [1, 2, 4]:
        for name in spellings(f"ldmatrix sync aligned m8n8 x{count} trans? shared b16"):
            yield form(name, "b32 " * count, "b32 " * 4, f"{fill}; {row}; $ {vector('d', count)}, [%t0]")
    yield form("movmatrix.sync.aligned.m8n8.trans.b16", "b32", "b32")


FORMS = [*mmas(), *wmmas(), *fragments(), *moves()]
