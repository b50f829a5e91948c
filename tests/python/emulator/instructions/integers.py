"""Integer arithmetic, logic, bit operations and comparisons."""

from emulator.instructions.form import form, forms, spellings

SIGNED, BITS = "s16|s32|s64", "b16|b32|b64"
INTEGERS = f"{SIGNED}|u16|u32|u64"


def arithmetic():
    yield from forms(f"add|sub|mul.lo|mul.hi|div|rem|min|max {INTEGERS}", "T", "T T")
    yield from forms("add|sub sat s32", "T", "T T")
    yield from forms(f"mad.lo|mad.hi|sad {INTEGERS}", "T", "T T T")
    yield from forms("mul wide s16|s32|u16|u32", "W", "T T")
    yield from forms("mad wide s16|s32|u16|u32", "W", "T T W")
    yield from forms("mad|mad24 hi sat s32", "T", "T T T")
    yield from forms("mul24 lo|hi s32|u32", "T", "T T")
    yield from forms("mad24 lo|hi s32|u32", "T", "T T T")
    yield from forms(f"abs|neg {SIGNED}", "T", "T")
    yield from forms("dp4a|dp2a.lo|dp2a.hi s32|u32 s32|u32", "T", "T T T")
    yield from forms(f"add|mul.hi|div|min {INTEGERS}", "T", "T", "$ %d0, %a0, -7", "of a constant")
    yield from forms("mul wide s16|s32|u16|u32", "W", "T", "$ %d0, %a0, -7", "of a constant")
    # What __vabsdiffu4, __vsadu2 and __vsadu4 become.
    yield from forms("vabsdiff2|vabsdiff4 u32.u32.u32|s32.s32.s32 add?", "u32", "u32 u32 u32")


def carries():
    for type in ["u32", "s32", "u64", "s64"]:
        for add in ["add", "sub"]:
            body = f"$ %d0, %a0, %a1; {add}c.cc.{type} %d1, %a2, %a3; {add}c.{type} %d2, 0, 0"
            yield from forms(f"{add}.cc {type}", "T T T", "T T T T", body)
            other = "sub" if add == "add" else "add"
            body = f"$ %d0, %a0, %a1; {other}c.cc.{type} %d1, %a2, %a3; {add}c.{type} %d2, 0, 0"
            yield from forms(f"{add}.cc {type}", "T T T", "T T T T", body, f"before {other}c")
        for half in ["lo", "hi"]:
            body = f"$ %d0, %a0, %a1, %a2; madc.{half}.cc.{type} %d1, %a1, %a2, %a3; "
            body += f"madc.{half}.{type} %d2, %a0, %a3, 0"
            yield from forms(f"mad {half} cc {type}", "T T T", "T T T T", body)


def bits():
    yield from forms(f"and|or|xor pred|{BITS}", "T", "T T")
    yield from forms(f"not|mov pred|{BITS}", "T", "T")
    yield from forms(f"cnot {BITS}", "T", "T")
    yield from forms(f"shl {BITS}", "T", "T shift")
    yield from forms(f"shr {BITS}|{INTEGERS}", "T", "T shift")
    yield from forms(f"shr {INTEGERS}", "T", "T", "$ %d0, %a0, 5", "by a constant")
    yield from forms("shf l|r wrap|clamp b32", "T", "T T shift")
    yield from forms("popc|clz b32|b64", "u32", "T")
    yield from forms("brev b32|b64", "T", "T")
    yield from forms("bfind shiftamt? s32|s64|u32|u64", "u32", "T")
    yield from forms("bfe s32|s64|u32|u64", "T", "T field field")
    yield from forms("bfi b32|b64", "T", "T T field field")
    yield from forms("szext wrap|clamp s32|u32", "T", "T shift")
    yield from forms("bmsk wrap|clamp b32", "T", "shift shift")
    yield from forms("prmt b32 f4e|b4e|rc8|ecl|ecr|rc16?", "b32", "b32 b32 b32")
    yield form("fns.b32", "b32", "b32 lane offset")
    for table in [0x00, 0x1E, 0x80, 0x96, 0xCA, 0xE8, 0xFF]:
        yield form(f"lop3.b32 {table:#04x}", "b32", "b32 b32 b32", f"$ %d0, %a0, %a1, %a2, {table}")
    for whole, part, count in [("b32", "b16", 2), ("b64", "b32", 2), ("b64", "b16", 4)]:
        parts = ", ".join(f"%?{at}" for at in range(count))
        yield form(f"mov.{whole} from {part}", whole, f"{part} " * count, f"$ %d0, {{{parts.replace('?', 'a')}}}")
        yield form(f"mov.{whole} to {part}", f"{part} " * count, whole, f"$ {{{parts.replace('?', 'd')}}}, %a0")


def comparisons():
    yield from forms(f"setp eq|ne {BITS}", "pred", "T T")
    yield from forms(f"setp eq|ne|lt|le|gt|ge {INTEGERS}", "pred", "T T")
    yield from forms("setp lo|ls|hi|hs u16|u32|u64", "pred", "T T")
    yield from forms("setp lt s32|f32", "pred pred", "T T", "$ %d0|%d1, %a0, %a1", "with both results")
    yield from forms("setp lt and|or|xor s32|u64|f32", "pred pred", "T T pred", "$ %d0|%d1, %a0, %a1, !%a2")
    for result in ["u32", "s32", "f32"]:
        floats = "f64" if result == "f32" else "f32|f64"
        yield from forms(f"set eq|lt|ge {result} {INTEGERS}|{floats}", result, "T T")
        yield from forms(f"set gt and|or|xor {result} s32|f32", result, "T T pred")
    yield from forms(f"selp {BITS}|{INTEGERS}|f32|f64", "T", "T T pred")
    for type in ["b16", "u32", "s64", "f32", "f64"]:
        for name in [*spellings(f"slct {type} s32|f32"), f"slct.ftz.{type}.f32"]:
            yield form(name, type, f"{type} {type} {name[-3:]}")
    yield form("add.s32 under a predicate", "s32", "s32 s32 pred", "mov.b32 %d0, %a0; @!%a2 $ %d0, %a0, %a1")


FORMS = [*arithmetic(), *carries(), *bits(), *comparisons()]
