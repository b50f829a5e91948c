"""cvt, between every pair of types."""

from emulator.instructions.form import form, forms, spellings

INTEGERS = ["s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64"]
ROUNDINGS, TO_WHOLE = "rn|rz|rm|rp", "rni|rzi|rmi|rpi"


def convert(modifiers, target, source):
    operand = source if source in INTEGERS else f"limit_{source}"
    return forms(f"cvt {modifiers} {target} {source}", target, operand)


def holds(target, source):
    target_bits, source_bits = int(target[1:]), int(source[1:])
    return target_bits >= source_bits if target[0] == source[0] else target[0] == "s" and target_bits > source_bits


def with_integers():
    for source in INTEGERS:
        for target in INTEGERS:
            yield from convert("" if holds(target, source) else "sat?", target, source)
        for target in ["f16", "f32", "f64"]:
            yield from convert(ROUNDINGS, target, source)
        yield from convert("rn ftz|sat", "f32", source)
    for target in INTEGERS:
        yield from convert(f"{TO_WHOLE} ftz?", target, "f32")
        for source in ["f16", "f64"]:
            yield from convert(TO_WHOLE, target, source)
        yield from convert("rzi sat", target, "f32")


def in_wider_registers():
    """Compilers keep narrow values in wide registers. A source is cut short, and a result extended."""
    for register, sources in [("b32", "s8|u8|s16|u16"), ("b64", "s8|u8|s16|u16|s32|u32")]:
        note = f"in {register}"
        yield from forms(f"cvt s{register[1:]}|u{register[1:]} {sources}", register, register, note=note)
        yield from forms(f"cvt {sources} s{register[1:]}", register, register, note=f"{note} too")
    yield from forms("cvt rzi s8|u8|s16|u16 f32", "b32", "limit_f32", note="in b32")
    yield from forms("cvt rn f32 s8|u8|s16|u16", "f32", "b32", note="in b32")


def between_floats():
    yield from convert(f"{TO_WHOLE}? ftz? sat?", "f32", "f32")
    yield from convert(f"{TO_WHOLE}? sat?", "f64", "f64")
    yield from convert(f"{TO_WHOLE}? sat?", "f16", "f16")
    yield from convert("ftz? sat?", "f64", "f32")
    yield from convert("ftz? sat?", "f32", "f16")
    yield from convert("sat?", "f64", "f16")
    yield from convert("", "f32", "bf16")
    yield from convert(f"{ROUNDINGS} ftz? sat?", "f32", "f64")
    yield from convert(f"{ROUNDINGS} ftz? sat?", "f16", "f32")
    yield from convert(f"{ROUNDINGS} sat?", "f16", "f64")
    yield from convert("rn|rz relu|satfinite|relu.satfinite", "f16", "f32")
    yield from convert("rn|rz relu? satfinite?", "bf16", "f32")
    for target in ["f16x2", "bf16x2"]:
        yield from forms(f"cvt rn|rz relu? satfinite? {target} f32", target, "limit_f32 limit_f32")
    yield from forms("cvt rna satfinite? tf32 f32", "b32", "limit_f32")


def packing():
    yield from forms("cvt pack sat s16|u16 s32", "b32", "s32 s32")
    for name in spellings("cvt pack sat s8|u8|s4|u4|s2|u2 s32 b32"):
        yield form(name, "b32", "s32 s32 b32")


FORMS = [*with_integers(), *in_wider_registers(), *between_floats(), *packing()]
