"""tex, tld4 and suld, in each way that a texture can be addressed, filtered and read."""

import math
from functools import partial

import numpy as np

from emulator.instructions.form import Tolerance, form
from emulator.instructions.operands import noise

SHAPES = {"1d": (8,), "2d": (8, 4), "3d": (8, 4, 2)}
COORDINATES = {"1d": "{%a0}", "2d": "{%a0, %a1}", "3d": "{%a0, %a1, %a2, %a2}"}
RESULTS = "{%d0, %d1, %d2, %d3}"
# A GPU filters normalized integers with 16 bits of fraction.
FILTERED = Tolerance(0, 2**-15)


def texels(count, format):
    words = noise("texels")[0, :count]
    return (words % np.uint64(256) / 256 if format.startswith("float") else words).astype(format)


def make_texture(device, stream, *, shape, format="float32", channels=1, memory="array", **options):
    from cupola.core.texture import ResourceDescriptor

    element = {"format": format, "num_channels": channels}
    data = texels(math.prod(shape) * channels, format)
    if memory == "array":
        array = device.create_opaque_array({"shape": shape, **element})
        array.copy_from(data, stream=stream)
        resource = ResourceDescriptor.from_opaque_array(array)
    elif memory == "mipmap":
        array = device.create_mipmapped_array({"shape": shape, "num_levels": 3, **element})
        for level in range(3):
            array.get_level(level).copy_from(data[level:][: data.size >> 2 * level], stream=stream)
        resource = ResourceDescriptor.from_mipmapped_array(array)
    else:
        room = device.allocate(data.nbytes + 512, stream=stream)
        buffer = room[-int(room.handle) % 512 :][: data.nbytes]
        buffer.copy_from(data, stream=stream)
        if memory == "linear":
            resource = ResourceDescriptor.from_linear(buffer, **element)
        else:
            sizes = {"width": shape[0] - 1, "height": shape[1], "pitch_bytes": data.nbytes // shape[1]}
            resource = ResourceDescriptor.from_pitch2d(buffer, **element, **sizes)
    return device.create_texture_object(resource=resource, options=options)


def fetch(opcode, geometry, coordinate, result="f32", level="", **options):
    name = f"{opcode}.{geometry}.v4.{result}.{'s32' if coordinate == 'index' else 'f32'}"
    note = " ".join(f"{key}={value}" for key, value in options.items() if key != "border_color")
    rank = len(SHAPES[geometry])
    body = f"$ {RESULTS}, [%texture, {COORDINATES[geometry]}]" + f", %a{rank}" * bool(level)
    texture = partial(make_texture, shape=SHAPES[geometry], **options)
    tolerance = FILTERED if "read_mode" in options and options["filter_mode"] == "linear" else None
    return form(
        f"{name} {note}", f"{result} " * 4, f"{coordinate} " * rank + level, body, texture=texture, tolerance=tolerance
    )


def addressing():
    for geometry in SHAPES:
        for filter in ["point", "linear"]:
            for mode in ["clamp", "border"]:
                yield fetch("tex", geometry, "texel", address_mode=mode, filter_mode=filter)
            for mode in ["clamp", "border", "wrap", "mirror"]:
                yield fetch("tex", geometry, "fraction", address_mode=mode, filter_mode=filter, normalized_coords=True)
    yield fetch("tex", "2d", "texel", address_mode="border", channels=4, border_color=(0.25, 0.5, 0.75, 1))
    for filter in ["point", "linear"]:
        yield fetch("tex", "2d", "texel", memory="pitched", filter_mode=filter)
        mipmap = {"memory": "mipmap", "normalized_coords": True, "max_mipmap_level_clamp": 2}
        yield fetch("tex.level", "2d", "fraction", level="level", mipmap_filter_mode=filter, **mipmap)
    for channel in "rgba":
        yield fetch(f"tld4.{channel}", "2d", "texel", channels=4)


def make_surface(device, stream):
    from cupola.core.texture import ResourceDescriptor

    options = {"shape": SHAPES["2d"], "format": "uint32", "num_channels": 1, "is_surface_load_store": True}
    array = device.create_opaque_array(options)
    array.copy_from(texels(32, "uint32"), stream=stream)
    return device.create_surface_object(resource=ResourceDescriptor.from_opaque_array(array))


def surfaces():
    for mode in ["clamp", "zero"]:
        body = "shl.b32 %t0, %a0, 2; $ {%d0}, [%texture, {%t0, %a1}]"
        yield form(f"suld.b.2d.b32.{mode}", "b32", "index index", body, texture=make_surface)


def formats():
    for format in ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float16", "float32"]:
        result = {"u": "u32", "i": "s32", "f": "f32"}[format[0]]
        for channels in [1, 2, 4]:
            yield fetch("tex", "1d", "index", result, memory="linear", format=format, channels=channels)
        yield fetch("tex", "2d", "texel", result, format=format, channels=4)
        if format[0] != "f" and not format.endswith("32"):
            for filter in ["point", "linear"]:
                yield fetch("tex", "1d", "texel", format=format, read_mode="normalized_float", filter_mode=filter)


FORMS = [*addressing(), *formats(), *surfaces()]
