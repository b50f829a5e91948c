# Signatures that nanobind cannot know, for its stub generator.

# The generator adds imports only for modules that exist at run time.
^cupola\._(core|system)\.__prefix__$:
    import cupola._types

^cupola\._pathfinder\.__prefix__$:
    __version__: str

\.__eq__$:
    def __eq__(self, other: object, /) -> bool: ...

\.__buffer__$:
    def __buffer__(self, flags: int, /) -> memoryview: ...

\.__release_buffer__$:
    def __release_buffer__(self, buffer: memoryview, /) -> None: ...

\.__exit__$:
    def __exit__(self, *exception: object) -> None: ...

^cupola\._core\.launch$:
    def launch(stream: Stream | cupola.core.typing.IsStreamType, config: LaunchConfig, kernel: Kernel, *kernel_args: object) -> None:
        \doc

\.(__(c_)?dlpack_(c_)?exchange_api__|_extension_api)$:
    \1: object

# As in cuda.core, this property hides the method that adds a callback.
\.HostCallbackNode\.callback$:
    @property
    def callback(self) -> Callable[..., object] | None: ...  # type: ignore[override]
