"""What `cupola compile` writes keeps its names and its checks."""

import pytest

import cupola
from cupola.core import CUDAError, Device, Linker, ObjectCode
from harness import run_python

SOURCE = """
struct Range { float low, high; };
__constant__ float table[2] = {1, 2};
extern "C" __global__ void fill(float* x, float value, Range) { *x = value * table[1]; }
template <class T, int N = 1> __global__ void add(T* x) { *x += N; }
"""
NAMES = ["--name", "add<float>", "--name", "add<int>"]
RANGE = bytes(8)


@pytest.fixture(scope="module", params=["cubin", "fatbin", "ptx"])
def path(request, tmp_path_factory):
    folder, own = tmp_path_factory.mktemp("compiled"), Device().arch
    (folder / "ops.cu").write_text(SOURCE)
    arch = {"cubin": f"sm_{own}", "fatbin": f"sm_75,sm_{own},compute_{own}", "ptx": f"compute_{own}"}[request.param]
    run_python("-m", "cupola", "compile", "ops.cu", "--arch", arch, "-o", f"ops.{request.param}", *NAMES, cwd=folder)
    (folder / "ops.cu").unlink()
    return folder / f"ops.{request.param}"


def test_a_module_loads_it_with_no_compiler(path):
    code = f"""
        import cupola
        ops, x, n = cupola.module({str(path)!r}), cupola.zeros(1, "float32"), cupola.zeros(1, "int32")
        ops.table[1] = 3
        ops.fill[1, 1](x, 2, {RANGE})
        for array in x, n:
            ops.add[1, 1](array)
        ops["add<int>"][1, 1](n)
        print(x.item(), n.item(), ops.fill.signature)
        assert "libnvrtc" not in open("/proc/self/maps").read()
    """
    assert run_python(code=code).stdout == "7.0 2 fill(float*, float, Range)\n"
    with pytest.raises(TypeError, match=r"(?s)no add takes.*add<float, 1>"):
        cupola.module(path).add[1, 1](cupola.zeros(1, "float64"))


def test_object_code_has_every_check(path):
    load = getattr(ObjectCode, f"from_{path.suffix[1:]}")
    for code in load(path), load(path.read_bytes()):
        x = cupola.zeros(1, "float32")
        code.get_kernel("fill")[1, 1](x, 2, RANGE)
        code.get_kernel("add<float>")[1, 1](x)
        cupola.module(code).add[1, 1](x)
        assert x.item() == 6
        with pytest.raises(TypeError, match="at byte 0"):
            code.get_kernel("fill")[1, 1](x, 2, cupola.zeros(1, "i4,i4").numpy())


def test_damaged_or_later_signatures_are_refused(path):
    load, whole = getattr(ObjectCode, f"from_{path.suffix[1:]}"), path.read_bytes()
    with pytest.raises(CUDAError, match="cut off"):
        load(whole[:-9]).get_kernel("fill")
    with pytest.raises(CUDAError, match="later Cupola"):
        load(whole.replace(b"cupola-signatures-1", b"cupola-signatures-2")).get_kernel("fill")


def test_nvidias_own_loader_takes_it(path):
    core = pytest.importorskip("cuda.core")
    core.Device().set_current()
    if path.suffix == ".ptx" and not cupola.is_emulated():
        pytest.skip("the driver may be older than the compiler")
    assert getattr(core.ObjectCode, f"from_{path.suffix[1:]}")(path.read_bytes()).get_kernel("fill").num_arguments == 3


def test_an_argument_that_no_launch_tells_must_be_named(tmp_path):
    (tmp_path / "ops.cu").write_text("#include <cupola/kernel.cuh>\nnamespace ns {" + SOURCE + "}")
    names = ["--name=ns::add<int>", "--name=ns::add<int, 8>", "--name=ns::add<float, 8>"]
    assert run_python("-m", "cupola", "compile", "ops.cu", *names, cwd=tmp_path).stderr == ""
    ops, n = cupola.module(tmp_path / "ops.cubin"), cupola.zeros(1, "int32")
    for name in "add", "add<int>", "add<int, 8>":
        ops[name][1, 1](n)
    assert n.item() == 10
    with pytest.raises(TypeError, match="not an array of float32"):
        ops.add[1, 1](cupola.zeros(1, "float32"))


def test_ltoir_keeps_its_types_through_a_link(tmp_path):
    (tmp_path / "ops.cu").write_text(SOURCE)
    run_python("-m", "cupola", "compile", "ops.cu", "-o", "ops.ltoir", cwd=tmp_path)
    linked = Linker(ObjectCode.from_ltoir(tmp_path / "ops.ltoir")).link()
    for fill in linked.get_kernel("fill"), cupola.module(tmp_path / "ops.ltoir").fill:
        assert fill.signature == "fill(float*, float, Range)"
