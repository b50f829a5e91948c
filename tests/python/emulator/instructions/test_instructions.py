"""Every instruction form gives what a real GPU gave: the same bits, or a value within the form's tolerance."""

from collections import defaultdict

import numpy as np
import pytest

from emulator.instructions import recording
from emulator.instructions.operands import KINDS, operands
from emulator.instructions.table import FORMS, run
from harness import ON_GPU

pytestmark = pytest.mark.skipif(ON_GPU, reason="`make record-instructions` is this test's half on a GPU")

BY_OPCODE = defaultdict(list)
for form in FORMS:
    BY_OPCODE[form.name.partition(".")[0]].append(form)


@pytest.fixture(scope="module")
def answers():
    return recording.load()


def numbers(name, bits):
    """A row for each float in a register of this kind."""
    kind = KINDS[name]
    shifts = np.arange(0, kind.bits, kind.format.bits, dtype=np.uint64)
    return kind.format.decode(bits >> shifts[:, None])


def near(form, name, given, ours, theirs):
    format, absolute = KINDS[name].format, form.tolerance.absolute
    ours, theirs = numbers(name, ours), numbers(name, theirs)
    with np.errstate(all="ignore"):
        if callable(absolute):
            absolute = absolute(*map(numbers, form.operands, given))
        ulp = 2 ** (np.maximum(np.floor(np.log2(abs(theirs))), 1 - format.bias) - format.fraction)
        within = np.isfinite(theirs) & (abs(ours - theirs) <= form.tolerance.ulps * ulp + absolute)
    return (within | (ours == theirs) | np.isnan(ours) & np.isnan(theirs)).all(0)


def shown(names, column):
    texts = [f"{bits:#x}" for bits in column]
    for at, name in enumerate(names):
        if KINDS[name].format:
            texts[at] += f" ({' '.join(f'{number:.9g}' for number in numbers(name, column[at : at + 1]).flat)})"
    return ", ".join(texts)


def difference(form, answer):
    """In words, or None."""
    if recording.digest(operands(form.operands)) != answer.operands_digest:
        return "its operands have changed since the recording"
    results, theirs = run(form), answer.values
    given, ours = (values[:, : theirs.shape[1]] for values in (operands(form.operands), results))
    agree = ours == theirs
    if form.tolerance:
        agree = np.array([near(form, name, given, ours[at], theirs[at]) for at, name in enumerate(form.results)])
    cases = np.flatnonzero(~agree.all(0))
    if cases.size:
        lines = [
            f"case {case}: {shown(form.operands, given[:, case])} gives {shown(form.results, ours[:, case])}, "
            f"but on the GPU {shown(form.results, theirs[:, case])}"
            for case in cases[:3]
        ]
        return "\n    ".join([f"{cases.size} of {theirs.shape[1]} cases differ", *lines])
    if not form.tolerance and recording.digest(results) != answer.results_digest:
        return "it differs in a case whose value is not kept; a recording made with --whole shows which"
    return None


@pytest.mark.parametrize("opcode", BY_OPCODE)
def test_agrees_with_the_gpu(answers, opcode):
    found = {form.name: difference(form, answers[form.name]) for form in BY_OPCODE[opcode]}
    differences = [f"{name}: {text}" for name, text in found.items() if text]
    assert not differences, "\n".join(differences)


def test_the_recording_has_each_form_once(answers):
    assert list(answers) == [form.name for form in FORMS]
