"""Floating-point arithmetic and comparisons, in every format."""

import numpy as np

from emulator.instructions.form import Tolerance, form, forms

ROUNDINGS = "rn|rz|rm|rp"
ORDERS = "eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan"
HALVES, BFLOATS = "f16|f16x2", "bf16|bf16x2"


def exact():
    yield from forms(f"add|sub|mul {ROUNDINGS}? ftz? sat? f32", "T", "T T")
    yield from forms(f"add|sub|mul {ROUNDINGS}? f64", "T", "T T")
    yield from forms(f"fma|mad {ROUNDINGS} ftz? sat? f32", "T", "T T T")
    yield from forms(f"fma|mad {ROUNDINGS} f64", "T", "T T T")
    for type in ["ftz? f32", "f64"]:
        yield from forms(f"div {ROUNDINGS} {type}", "T", "T T")
        yield from forms(f"rcp|sqrt {ROUNDINGS} {type}", "T", "T")
        yield from forms(f"abs|neg {type}", "T", "T")
        yield from forms(f"setp {ORDERS} {type}", "pred", "T T")
    yield from forms(f"set {ORDERS} ftz? f32 f32", "T", "T T")
    yield from forms("min|max ftz? NaN? f32", "T", "T T")
    yield from forms("min|max f64", "T", "T T")
    yield from forms("copysign f32|f64", "T", "T T")
    yield from forms("testp finite|infinite|number|notanumber|normal|subnormal f32|f64", "pred", "T")
    yield form("fma.rn.f32 of constants", "f32", "f32", "$ %d0, %a0, 0fBFB8AA3B, 0.1")
    yield form("fma.rn.f64 of constants", "f64", "f64", "$ %d0, %a0, 0dBFF71547652B82FE, 0.1")


def halves():
    yield from forms(f"add|sub|mul rn? ftz? sat? {HALVES}", "T", "T T")
    yield from forms(f"fma rn ftz? sat|relu? {HALVES}", "T", "T T T")
    yield from forms(f"fma rn relu? {BFLOATS}", "T", "T T T")
    yield from forms(f"abs|neg ftz? {HALVES}", "T", "T")
    yield from forms(f"abs|neg {BFLOATS}", "T", "T")
    yield from forms(f"min|max ftz? NaN? {HALVES}", "T", "T T")
    yield from forms(f"min|max NaN? {BFLOATS}", "T", "T T")
    yield from forms(f"setp {ORDERS} ftz? f16", "pred", "T T")
    yield from forms(f"setp {ORDERS} f16x2", "pred pred", "T T", "$ %d0|%d1, %a0, %a1")
    yield from forms(f"set {ORDERS} f16.f16|f16x2.f16x2", "T", "T T")
    yield from forms(f"set {ORDERS} u32 {HALVES}", "u32", "T T")


def approximate():
    """The emulator rounds the true value, and a GPU errs by up to these tolerances."""
    yield from forms("rcp|sqrt|rsqrt approx ftz? f32", "T", "T", tolerance=Tolerance(2))
    yield from forms("div approx|full ftz? f32", "T", "T T", tolerance=Tolerance(2))
    yield from forms("ex2 approx ftz? f32", "T", "T", tolerance=Tolerance(2))
    yield from forms("lg2 approx ftz? f32", "T", "T", tolerance=Tolerance(2, 2**-22))
    yield from forms("sin|cos approx ftz? f32", "f32", "angle", note="within a turn", tolerance=Tolerance(0, 2**-20))
    # The angle is scaled to turns in single precision first.
    yield from forms("sin|cos approx ftz? f32", "T", "T", tolerance=Tolerance(0, lambda x: 2**-20 + abs(x) * 2**-22))
    yield from forms("tanh approx f32", "T", "T", tolerance=Tolerance(2**8))
    yield from forms(f"tanh|ex2 approx {HALVES}", "T", "T", tolerance=Tolerance(1))
    yield from forms("rsqrt approx f64", "T", "T", tolerance=Tolerance(2))
    # These compute only the upper 32 bits.
    yield from forms("rcp|rsqrt approx ftz f64", "T", "T", tolerance=Tolerance(2**32))


def fused_pairs():
    """A GPU may fuse a product and a sum that name no rounding, and so skip the rounding of the product."""
    for type, fraction in [("f16", 10), ("f32", 23), ("f64", 52)]:
        tolerance = Tolerance(1, lambda a, b, c, fraction=fraction: np.abs(a * b) * 2.0 ** -(fraction + 1))
        for add in ["add", "sub"]:
            body = f"mul.{type} %d0, %a0, %a1; $ %d0, %d0, %a2"
            yield form(f"{add}.{type} of a product", type, f"real_{type} " * 3, body, tolerance=tolerance)
        body = f"mul.rn.{type} %d0, %a0, %a1; $ %d0, %d0, %a2"
        yield form(f"add.rn.{type} of a product", type, f"real_{type} " * 3, body)


FORMS = [*exact(), *halves(), *approximate(), *fused_pairs()]
