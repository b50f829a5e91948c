"""Loads, stores and atomics, each on bytes that only its own thread uses."""

from emulator.instructions.form import form, spellings, vector
from emulator.instructions.operands import KINDS

OWN_SHARED = "mad.lo.u32 %t1, %lane, 16, %shared"
# For each way to name an address: the state space, what computes the address, and the address.
PLACES = {
    "global": (".global", "", "[%global]"),
    "shared": (".shared", f"{OWN_SHARED}; ", "[%t1]"),
    "generic": ("", f"{OWN_SHARED}; cvt.u64.u32 %x0, %t1; cvta.shared.u64 %x0, %x0; ", "[%x0]"),
}
UPDATES = "add.u32|add.s32|add.u64|add.f32|add.f64|add.noftz.f16|add.noftz.f16x2|inc.u32|dec.u32"
OPERATIONS = [*spellings(UPDATES), *spellings("min|max s32|u32|s64|u64"), *spellings("and|or|xor b32|b64")]


def atomic(opcode, operation, place, order=""):
    """Its results are what the memory then holds, and what atom returns."""
    space, setup, address = PLACES[place]
    type = operation.rpartition(".")[2]
    bits = f"b{KINDS[type].bits}"
    sources, result = "%a1, %a2" if "cas" in operation else "%a1", "%d1, " * (opcode == "atom")
    body = f"{setup}st{space}.{bits} {address}, %a0; $ {result}{address}, {sources}; "
    body += f"ld.volatile{space}.{bits} %d0, {address}"
    kinds = f"{type} " * (2 + sources.count(","))
    return form(f"{opcode}{order}{space}.{operation}", f"{type} " * (1 + bool(result)), kinds, body)


def atomics():
    for place in PLACES:
        for operation in [*OPERATIONS, *spellings("exch b32|b64"), *spellings("cas b16|b32|b64")]:
            yield atomic("atom", operation, place)
    for place in ["global", "shared"]:
        for operation in OPERATIONS:
            yield atomic("red", operation, place)
    for order in spellings("relaxed|acquire|release|acq_rel cta|gpu|sys"):
        yield atomic("atom", "add.u32", "global", f".{order}")


def loads_and_stores():
    for space, setup, address in PLACES.values():
        fill = f"{setup}st{space}.v2.b64 {address}, {{%a0, %a1}}"
        for register, types in [("b16", "s8|u8|b16"), ("b32", "s8|u8|s16|u16|f32"), ("b64", "s8|u16|s32|u32|f64")]:
            for type in spellings(types):
                yield form(f"ld{space}.{type} into {register}", register, "b64 b64", f"{fill}; $ %d0, {address}")
                body = f"{fill}; $ {address}, %a2; ld{space}.b64 %d0, {address}"
                yield form(f"st{space}.{type} from {register}", "b64", f"b64 b64 {register}", body)
        for shape in [*spellings("v2|v4 s8|u8|s16|u32|f32"), "v2.f64"]:
            count, type = int(shape[1]), shape[3:]
            body = f"{fill}; $ {vector('d', count)}, {address}"
            yield form(f"ld{space}.{shape}", f"{type} " * count, "b64 b64", body)
            body = f"{fill}; $ {address}, {vector('a', count, 2)}; ld{space}.v2.b64 {{%d0, %d1}}, {address}"
            yield form(f"st{space}.{shape}", "b64 b64", "b64 b64 " + f"{type} " * count, body)
    loads = "global.ca|global.cg|global.cs|global.lu|global.cv|global.nc|global.nc.L2::128B|global.L1::evict_last"
    for name in spellings(f"ld {loads}|volatile.global|relaxed.gpu.global|acquire.sys.global u32"):
        yield form(name, "u32", "u32", "$ %d0, [%in]")
    for name in spellings("st global.wb|global.cg|global.cs|global.wt|relaxed.cta.global|release.gpu.global u32"):
        yield form(name, "u32", "u32", "$ [%global], %a0; ld.global.u32 %d0, [%global]")
    for space in ["global", "shared", "local", "const"]:
        body = f"{PLACES['generic'][1]}cvta.global.u64 %x1, %global; $ %d0, %x0; $ %d1, %x1"
        yield form(f"isspacep.{space}", "pred pred", "", body)


def hints():
    yield form("ldu.global.u32", "u32", "u32", "ld.param.u64 %x0, [operands]; $ %d0, [%x0+8]")
    yield form("prefetch.global.L2", "u32", "u32", "$ [%in]; ld.global.u32 %d0, [%in]")
    policy = "createpolicy.fractional.L2::evict_first.b64 %x0, 1.0"
    yield form("ld.global.L2::cache_hint.u32", "u32", "u32", f"{policy}; $ %d0, [%in], %x0")


def barriers():
    """Each thread has a barrier of its own, which waits for three arrivals."""
    start = f"{OWN_SHARED}; mbarrier.init.shared.b64 [%t1], 3; mbarrier.arrive.noComplete.shared.b64 %x0, [%t1], 2"
    yield form("mbarrier.pending_count.b64", "b32", "", f"{start}; $ %d0, %x0")
    for arrive in ["arrive", "arrive_drop"]:
        body = f"{start}; @%a0 $ %x1, [%t1]; mbarrier.test_wait.shared.b64 %d0, [%t1], %x0; "
        body += "mbarrier.test_wait.parity.shared.b64 %d1, [%t1], 1; mbarrier.inval.shared.b64 [%t1]"
        yield form(f"mbarrier.{arrive}.shared.b64", "pred pred", "pred", body)


def asynchronous_copies():
    """The bytes past the source's size become zero."""
    for cache, size in [("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)]:
        body = f"{OWN_SHARED}; st.global.v2.b64 [%global], {{%a0, %a1}}; st.shared.v2.b64 [%t1], {{-1, -1}}; "
        body += f"membar.gl; min.u32 %t2, %a2, {size}; $ [%t1], [%global], {size}, %t2; cp.async.wait_all; "
        body += "ld.shared.v2.b64 {%d0, %d1}, [%t1]"
        yield form(f"cp.async.{cache}.shared.global of {size}", "b64 b64", "b64 b64 size", body)


FORMS = [*atomics(), *loads_and_stores(), *hints(), *barriers(), *asynchronous_copies()]
