"""Instructions in which the lanes of a warp work together."""

from emulator.instructions.form import form, forms

# Each sets %t0 to the mask of the lanes that take part with this one.
MASKS = {
    "": "mov.b32 %t0, -1",
    "in halves": "setp.lt.u32 %p0, %lane, 16; selp.b32 %t0, 0xffff, 0xffff0000, %p0",
}


def shuffles():
    for mode in ["up", "down", "bfly", "idx"]:
        name = f"shfl.sync.{mode}.b32"
        yield form(name, "b32", "b32 lane width", "$ %d0, %a0, %a1, %a2, -1")
        yield form(f"{name} with any bits", "b32 pred", "b32 b32 b32", "$ %d0|%d1, %a0, %a1, %a2, -1")
        yield form(f"{name} in place", "b32", "b32", f"mov.b32 %d0, %a0; $ %d0, %d0, 3, {31 * (mode != 'up')}, -1")
        body = f"{MASKS['in halves']}; $ %d0|%d1, %a0, 5, {0x1000 + 31 * (mode != 'up')}, %t0"
        yield form(f"{name} in halves", "b32 pred", "b32", body)


def votes():
    for note, mask in MASKS.items():
        plain = f"{mask}; $ %d0, %a0, %t0"
        yield from forms("vote sync all|any|uni pred", "pred", "vote", plain, note)
        yield from forms("vote sync ballot b32", "b32", "vote", plain, note)
        for bits in [32, 64]:
            yield from forms(f"match any sync b{bits}", "b32", f"few{bits}", plain, note)
            yield from forms(f"match all sync b{bits}", "b32 pred", f"few{bits}", f"{mask}; $ %d0|%d1, %a0, %t0", note)
        yield from forms("redux sync add|min|max s32|u32", "T", "T", plain, note)
        yield from forms("redux sync and|or|xor b32", "T", "few32", plain, note)
    yield form("vote.sync.ballot.b32 negated", "b32", "vote", "$ %d0, !%a0, -1")
    yield form("activemask.b32", "b32", "", "$ %d0")
    yield from forms("bar|barrier red popc u32", "u32", "vote", "$ %d0, 0, %a0")
    yield from forms("bar|barrier red and|or pred", "pred", "vote", "$ %d0, 1, 32, !%a0")
    for name in ["laneid", *(f"lanemask_{order}" for order in ["eq", "lt", "le", "gt", "ge"])]:
        yield form(f"mov.u32 %{name}", "u32", "", f"$ %d0, %{name}")


FORMS = [*shuffles(), *votes()]
