"""What cupola.core and cuda.core must agree on."""

import dataclasses
import importlib
import io
import pickle
import re

import cuda.core
import pytest

import cupola.core
from compiler_samples import CALLER, FILL, HELPER, IR


def sibling(core, name):
    return importlib.import_module(f"{core.__name__.split('.')[0]}.{name}")


def build(core, source=FILL, target="cubin", names=(), **options):
    return core.Program(source, "c++", core.ProgramOptions(**options)).compile(target, names)


def flags(options, backend):
    try:
        return sorted(options.as_bytes(backend))
    except Exception as error:
        return type(error).__name__


@pytest.mark.parametrize(
    ("name", "backends"), [("ProgramOptions", ["nvrtc", "nvvm"]), ("LinkerOptions", ["nvjitlink"])]
)
def test_every_option_means_the_same_flags(name, backends):
    ours, theirs = getattr(cupola.core, name), getattr(cuda.core, name)
    # Ours go on with those that cuda.core lacks, which test_every_option.py gives to the tools.
    shared = dataclasses.fields(ours)[: len(dataclasses.fields(theirs))]
    assert [(f.name, f.default) for f in shared] == [(f.name, f.default) for f in dataclasses.fields(theirs)]
    for field in shared[2:]:
        assert f"\n{field.name}: " in ours.__doc__
        if field.name in ("use_bundled_headers", "extra_sources", "numba_debug"):
            continue
        values = {"bool": [True, False], "int": [0, 3], "str": ["A"]}[field.type.split()[0]]
        values += [values * 2] if "Sequence" in field.type else []
        # NVIDIA's linker takes False for True in these.
        if name == "LinkerOptions" and field.name in ("time", "optimize_unused_variables"):
            assert ours(arch="sm_80", **{field.name: False}).as_bytes() == [b"-arch=sm_80"]
            values = [True]
        for value in values:
            for backend in backends:
                given = {"arch": "sm_80", field.name: value}
                expected = flags(theirs(**given), backend)
                # Cupola takes these with NVVM too, where they add no flag.
                if backend == "nvvm" and re.search("no_cache|time_trace|float128|seed|ofast|pch", field.name):
                    expected = [b"-arch=compute_80"]
                # NVIDIA's linker sends true and false, and nvJitLink takes only 1 and 0.
                if name == "LinkerOptions" and field.name in ("ftz", "prec_div", "prec_sqrt", "fma"):
                    expected = [flag.replace(b"=true", b"=1").replace(b"=false", b"=0") for flag in expected]
                assert flags(ours(**given), backend) == expected, given


def test_macros_and_the_default_architecture(core):
    assert core.ProgramOptions().arch == f"sm_{core.Device().arch}"
    assert core.ProgramOptions(define_macro=("A", "1")).as_bytes("nvrtc")[1:] == [b"--define-macro=A=1"]
    assert core.ProgramOptions(define_macro=["A", ("B", "2")]).as_bytes("nvrtc")[2] == b"--define-macro=B=2"
    assert core.ProgramOptions(arch="sm_80").as_bytes("nvvm", "ltoir") == [b"-arch=compute_80", b"-gen-lto"]
    for wrong in [3, ("A", "B", "C"), [("A",)]]:
        with pytest.raises(RuntimeError):
            core.ProgramOptions(define_macro=wrong).as_bytes("nvrtc")


def test_a_program_from_start_to_close(core):
    program = core.Program(FILL + "__global__ void warns() { int unused; }", "C++", {"name": "mine"})
    assert (program.backend, repr(program), program.pch_status) == ("NVRTC", "<Program backend='NVRTC'>", None)
    logs = io.StringIO()
    code = program.compile("cubin", ["twice<int>", b"twice<float>"], logs)
    assert code.symbol_mapping == {"twice<int>": b"_Z5twiceIiEvPT_", b"twice<float>": b"_Z5twiceIfEvPT_"}
    assert (code.name, code.code_type) == ("mine", "cubin")
    assert '"unused"' in logs.getvalue()
    assert int(program.handle) != 0
    program.close()
    assert program.is_closed and int(program.handle) == 0 and program.backend == "NVRTC"
    with pytest.raises(RuntimeError, match="closed"):
        program.compile("ptx")


@pytest.mark.parametrize(
    ("error", "action"),
    [
        (RuntimeError, lambda core: core.Program(FILL, "fortran")),
        (TypeError, lambda core: core.Program(FILL.encode(), "c++")),
        (TypeError, lambda core: core.Program(1, "nvvm")),
        (TypeError, lambda core: core.Program(FILL, "c++", 3)),
        (TypeError, lambda core: core.Program(FILL, "c++", {"nonsense": 3})),
        (TypeError, lambda core: core.ProgramOptions(extra_sources=[("a", 1)])),
        (ValueError, lambda core: core.ProgramOptions(extra_sources=[("a", "")])),
        (ValueError, lambda core: build(core, extra_sources=[("a", "b")])),
        (ValueError, lambda core: build(core, target="fatbin")),
        (ValueError, lambda core: core.Program(IR, "nvvm").compile("cubin")),
        (RuntimeError, lambda core: core.ObjectCode()),
        (ValueError, lambda core: core.Linker()),
        (TypeError, lambda core: core.Linker(3)),
        (ValueError, lambda core: core.LinkerOptions().as_bytes("driver")),
    ],
)
def test_mistakes_raise_the_same_types(core, error, action):
    with pytest.raises(error):
        action(core)


def test_precompiled_headers(core, tmp_path):
    program = core.Program(FILL, "c++", core.ProgramOptions(create_pch=str(tmp_path / "a.pch")))
    program.compile("cubin")
    assert program.pch_status == "created" and (tmp_path / "a.pch").exists()


def test_ptx_and_nvvm_programs(core):
    ptx = build(core, target="ptx").code.decode()
    program = core.Program(ptx, "ptx", core.ProgramOptions(max_register_count=32))
    assert program.backend == core.Linker.which_backend() == "nvJitLink" and program.handle
    assert program.compile("cubin").get_kernel("fill").num_arguments == 3
    with pytest.warns(UserWarning, match="numba_debug"):
        core.Program(ptx, "ptx", core.ProgramOptions(numba_debug=True))

    extra = (
        IR.split("declare")[0] + "define float @__nv_fabsf(float %x) { ret float 2.0 }\n" + IR[IR.index("!nvvmir") :]
    )
    program = core.Program(IR.encode(), "nvvm", core.ProgramOptions(extra_sources=[("extra", extra)]))
    assert program.backend == "NVVM" and b".extern" not in program.compile("ptx").code
    with pytest.raises(sibling(core, "bindings.nvvm").nvvmError, match="ERROR_INVALID_IR"):
        core.Program("bad", "nvvm").compile("ptx")


def test_linking(core):
    caller, helper = (build(core, source, relocatable_device_code=True) for source in (CALLER, HELPER))
    linker = core.Linker(caller, helper, options=core.LinkerOptions(name="both", verbose=True))
    assert linker.handle and linker.get_error_log() == ""
    assert linker.link("cubin").name == "both"
    linker.close()
    assert "fill" in linker.get_info_log() and linker.handle == 0

    error = sibling(core, "bindings.nvjitlink").nvJitLinkError
    linker = core.Linker(caller)
    with pytest.raises(error):
        linker.link("cubin")
    assert "_Z4samef" in linker.get_error_log()
    with pytest.raises(error):
        core.Linker(caller, options=core.LinkerOptions(arch="99"))
    with pytest.warns(DeprecationWarning):
        core.LinkerOptions(numba_debug=False)


def test_object_code_from_bytes_files_and_pickles(core, tmp_path):
    built = build(core, names=["twice<int>"])
    path = tmp_path / "a.cubin"
    path.write_bytes(built.code)
    for source, shown in [(built.code, built.code), (str(path), str(path)), (path, str(path))]:
        code = core.ObjectCode.from_cubin(source, name="a", symbol_mapping=built.symbol_mapping)
        copy = pickle.loads(pickle.dumps(code))
        assert (copy.code, copy.name, copy.code_type) == (shown, "a", "cubin")
        assert copy.get_kernel("twice<int>").num_arguments == 1
        assert int(copy.handle) and int(copy.get_module()) and copy == copy != code
    for kind in ["ptx", "ltoir", "fatbin", "object", "library"]:
        assert getattr(core.ObjectCode, f"from_{kind}")(b"not read yet").code_type == kind


def test_kernel_attributes_arguments_and_occupancy(core):
    device = core.Device()
    kernel = build(core, FILL.replace("void fill", "void __launch_bounds__(256) fill")).get_kernel("fill")
    assert kernel.attributes.max_threads_per_block == kernel.attributes[device].max_threads_per_block == 256
    assert kernel.attributes[0].binary_version == int(device.arch)
    assert kernel.attributes.cache_mode_ca is False
    assert [(info.offset, info.size) for info in kernel.arguments_info] == [(0, 8), (8, 4), (12, 4)]
    blocks = kernel.occupancy.max_active_blocks_per_multiprocessor(256, 0)
    assert blocks == device.properties.max_threads_per_multiprocessor // 256
    best = kernel.occupancy.max_potential_block_size(0, 0)
    assert (best.min_grid_size, best.max_block_size) == (blocks * device.properties.multiprocessor_count, 256)
    assert kernel.occupancy.available_dynamic_shared_memory_per_block(1, 256) == 48 << 10
    with pytest.raises(TypeError):
        kernel.occupancy.max_potential_block_size("much", 0)
    if device.compute_capability >= (9, 0):
        config, stream = core.LaunchConfig(grid=8, cluster=2, block=64), device.create_stream()
        assert kernel.occupancy.max_potential_cluster_size(config, stream=stream) == 8
        assert kernel.occupancy.max_active_clusters(config, stream=stream) > 0


@pytest.fixture(params=["memory", "files"])
def make_cache(core, request, tmp_path):
    utils = sibling(core, "core.utils")
    if request.param == "memory":
        return utils.InMemoryProgramCache
    return lambda **options: utils.FileStreamProgramCache(tmp_path, **options)


def test_caches_are_maps_that_drop_what_was_used_longest_ago(make_cache):
    with make_cache(max_size_bytes=25) as cache:
        cache.update({"a": b"0" * 10, b"b": bytearray(10)})
        assert cache[b"a"] == b"0" * 10
        cache["c"] = memoryview(b"2" * 10)
        assert (len(cache), cache.get("b"), cache.get("b", b"none")) == (2, None, b"none")
        del cache["a"]
        with pytest.raises(KeyError):
            del cache["a"]
        for key, value in [(3, b""), ("a", "text"), ("a", 3)]:
            with pytest.raises(TypeError):
                cache[key] = value
        cache.clear()
        assert len(cache) == 0
    with pytest.raises(ValueError):
        make_cache(max_size_bytes=0)


def test_compiling_through_a_cache(core, make_cache):
    cache, options = make_cache(), core.ProgramOptions(name="mine")
    program = core.Program(FILL, "c++", options)
    key = sibling(core, "core.utils").make_program_cache_key(
        code=FILL, code_type="c++", options=options, target_type="cubin"
    )
    assert program.compile("cubin", cache=cache).code == cache[key]
    cache[key] = b"planted"
    found = program.compile("cubin", cache=cache)
    assert (found.code, found.name, found.code_type) == (b"planted", "mine", "cubin")
    with pytest.raises(ValueError, match="name_expressions"):
        program.compile("cubin", ["twice<int>"], cache=cache)
    with pytest.raises(TypeError, match="ProgramCacheResource"):
        program.compile("cubin", cache={})


def test_cache_keys(core):
    def key(kind="c++", target="ptx", names=(), digest=None, **options):
        return sibling(core, "core.utils").make_program_cache_key(
            code=FILL,
            code_type=kind,
            options=core.ProgramOptions(**options),
            target_type=target,
            name_expressions=names,
            extra_digest=digest,
        )

    different = [key(), key("ptx"), key("nvvm"), key(target="cubin"), key(names=["a"]), key(names=[b"a"])]
    different += [
        key(digest=b""),
        key(name="a"),
        key(ftz=True),
        key(include_path="a", digest=b""),
        key("ptx", time="a"),
    ]
    assert len(set(different)) == len(different) and len(key()) == 32
    assert key(names=["a", "b"]) == key(names=["b", "a"])
    assert key("ptx") == key("ptx", names=["a"], use_fast_math=True, debug=False, include_path="a")
    for options in [{"include_path": "a"}, {"name": "a/b"}, {"pch": True}, {"kind": "nvvm", "use_libdevice": True}]:
        with pytest.raises(ValueError, match="extra_digest"):
            key(**options)
    with pytest.raises(ValueError, match="side effect"):
        key(time="a", digest=b"")


@pytest.mark.fake
@pytest.mark.parametrize("target", ["cubin", "ltoir"])
def test_a_link_can_be_linked_again(core, target):
    def link(*inputs, target, **more):
        return core.Linker(*inputs, options=core.LinkerOptions(arch="sm_90", **lto, **more)).link(target)

    lto = {"link_time_optimization": True} if target == "ltoir" else {}
    caller, helper = (
        build(core, each, target, arch="sm_90", relocatable_device_code=True, **lto) for each in (CALLER, HELPER)
    )
    part = link(caller, target=target, incremental=True)
    assert part.code_type == target
    assert link(part, helper, target="cubin").code.startswith(b"\x7fELF")
    with pytest.raises(ValueError):
        link(build(core, HELPER, "ptx", arch="sm_90", relocatable_device_code=True), target="ltoir")


def test_false_leaves_a_list_of_paths_unset(core):
    assert core.ProgramOptions(arch="sm_90", include_path=False, pre_include=False).as_bytes("nvrtc") == [
        b"-arch=sm_90"
    ]
