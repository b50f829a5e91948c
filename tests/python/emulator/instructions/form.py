"""A form of an instruction, and the kernel that runs it once in each thread."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from emulator.instructions.operands import CASES, KINDS

# The body may use %lane, the scratch registers, and these addresses: %global, of 16 bytes for each thread, and
# %shared, of the warp's 4096.
KERNEL = """.version 8.1
.target sm_80
.address_size 64
.visible .entry form(.param .u64 operands, .param .u64 results, .param .u64 scratch, .param .u64 texture) {{
  .shared .align 128 .b8 tile[4096];
  .reg .b64 %in, %out, %global, %texture, %x<4>;
  .reg .b32 %lane, %case, %shared, %t<32>;
  .reg .b16 %h<4>;
  .reg .pred %p<4>;
  mov.u32 %lane, %tid.x;
  mov.u32 %case, %ctaid.x;
  mad.lo.u32 %case, %case, 32, %lane;
  ld.param.u64 %in, [operands];
  ld.param.u64 %out, [results];
  ld.param.u64 %global, [scratch];
  ld.param.u64 %texture, [texture];
  mad.wide.u32 %in, %case, 8, %in;
  mad.wide.u32 %out, %case, 8, %out;
  mad.wide.u32 %global, %case, 16, %global;
  mov.u32 %shared, tile;
  {lines}
  ret;
}}
"""


@dataclass(frozen=True)
class Tolerance:
    """How far a float may be from the GPU's: the sum of both parts. `absolute` may be a function of the operands."""

    ulps: float = 0
    absolute: float | Callable = 0


@dataclass(frozen=True)
class Form:
    """`body` computes %d0, %d1 and so on from %a0, %a1 and so on, whose kinds are `results` and `operands`."""

    name: str
    results: tuple[str, ...]
    operands: tuple[str, ...]
    body: str
    tolerance: Tolerance | None = None
    # Makes the texture object, given a device and a stream.
    texture: Callable | None = None

    @property
    def ptx(self):
        lines = []
        for at, name in enumerate(self.operands):
            register, place = KINDS[name].register, f"[%in+{8 * CASES * at}]"
            lines.append(f".reg .{register} %a{at}")
            if register == "pred":
                lines += [f"ld.global.b32 %t0, {place}", f"setp.ne.b32 %a{at}, %t0, 0"]
            else:
                lines.append(f"ld.global.{register} %a{at}, {place}")
        lines += [f".reg .{KINDS[name].register} %d{at}" for at, name in enumerate(self.results)]
        lines += self.body.split("; ")
        for at, name in enumerate(self.results):
            register, place = KINDS[name].register, f"[%out+{8 * CASES * at}]"
            if register == "pred":
                lines += [f"selp.b32 %t0, 1, 0, %d{at}", f"st.global.b32 {place}, %t0"]
            else:
                lines.append(f"st.global.{register} {place}, %d{at}")
        return KERNEL.format(lines=";\n  ".join(lines) + ";")


def form(name, results, operands, body=None, **more):
    """Kinds are separated by spaces. In a body, $ is the first word of the name."""
    results, operands = tuple(results.split()), tuple(operands.split())
    opcode = name.split()[0]
    body = body or f"$ {', '.join(registers('d', len(results)) + registers('a', len(operands)))}"
    return Form(name, results, operands, body.replace("$", opcode), **more)


def registers(letter, count, first=0):
    return [f"%{letter}{at}" for at in range(first, first + count)]


def vector(letter, count, first=0):
    return f"{{{', '.join(registers(letter, count, first))}}}"


def spellings(pattern):
    """Every opcode that fits a pattern such as "add rn|rz ftz? f32", where ? marks a part that may be left out."""
    parts = [[""] * part.endswith("?") + part.rstrip("?").split("|") for part in pattern.split()]
    return [".".join(filter(None, choice)) for choice in itertools.product(*parts)]


def forms(pattern, results, operands, body=None, note="", **more):
    """A form for each spelling. T stands for its last type, and W for the type that is twice as wide."""
    for name in spellings(pattern):
        last = name.rpartition(".")[2]
        wide = last[0] + {"16": "32", "32": "64"}.get(last[1:], "")
        kinds = [text.replace("T", last).replace("W", wide) for text in (results, operands)]
        yield form(f"{name} {note}".strip(), *kinds, body, **more)
