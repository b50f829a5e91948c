"""A broad workload, which prints what fails as JSON."""

import gc
import json
import warnings

from scene import Scene, fake, main
from workload import attempt, closing, uses


def everything():
    warnings.filterwarnings("ignore", ".* the driver runs only CUDA 12")
    scene = Scene()
    if scene.gpu.arch != "90":
        scene.recipes = {}  # They name the GPU's architecture, which the compiler has never heard of.
    failures = attempt({**uses(scene), **scene.recipes})
    objects = {name: make() for name, make in scene.recipes.items() if name not in failures}
    failures |= attempt({f"repr of {name}": thing.__repr__ for name, thing in objects.items()})
    failures |= attempt(closing(objects))
    del objects
    gc.collect()
    assert fake.text("fake_misuse") == ""
    print(json.dumps(failures))


main(globals())
