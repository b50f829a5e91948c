# Signatures that nanobind cannot know, for its stub generator.

# The generator adds imports only for modules that exist at run time.
^cupola\._(core|system)\.__prefix__$:
    import cupola._types

^cupola\._pathfinder\.__prefix__$:
    __version__: str

\.__eq__$:
    def __eq__(self, other: object, /) -> bool: ...

# Python 3.11 has the protocol without these methods, which type checkers need all the same.
\.__(release_)?buffer__$:

\.Buffer\.__suffix__$:
    def __buffer__(self, flags: int, /) -> memoryview: ...

\.(Module|Kernel|ModuleKernel)\._key$:
    _key: str

# cupola._tracing replaces these.
\._with_(grid|size)$:

\.(Module)?Kernel\.__getitem__$:
    def __getitem__(self, key: cupola._types.LaunchKey, /) -> Callable[..., None]:
        \doc

\.(Module)?Kernel\.over$:
    def over(self, size: int | Sequence[int]) -> Callable[..., None]:
        \doc

\.Module\.(__getattr__|__getitem__)$:
    def \1(self, name: str) -> Any:
        \doc

^cupola\._core\.unchecked$:
    def unchecked(array: cupola._types.Array) -> Unchecked:
        \doc

^cupola\._core\._call_unwatched$:
    def _call_unwatched(function: Callable[[], cupola._types.Result], /) -> cupola._types.Result: ...

\.Buffer\.copy_to$:
    def copy_to(self, dst: cupola._types.Target | None = None, *, stream: Stream | cupola.core.typing.IsStreamType, options: cupola.core._memory.CopyOptions | None = None) -> cupola._types.Target:
        \doc

\.ManagedMemoryResource\.__suffix__$:
    def allocate(self, size: int, *, stream: Stream | cupola.core.typing.IsStreamType) -> ManagedBuffer: ...

\.VirtualMemoryResource\.allocate$:
    def allocate(self, size: int, *, stream: Stream | cupola.core.typing.IsStreamType | None = None) -> VirtualMemoryBuffer: ...

\.__exit__$:
    def __exit__(self, *exception: object) -> None: ...

^cupola\._core\.launch$:
    def launch(stream: Stream | cupola.core.typing.IsStreamType, config: LaunchConfig, kernel: Kernel | ModuleKernel, *kernel_args: object) -> None:
        \doc

\.(__(c_)?dlpack_(c_)?exchange_api__|_extension_api)$:
    \1: object

# As in cuda.core, this property hides the method that adds a callback.
\.HostCallbackNode\.callback$:
    @property
    def callback(self) -> Callable[..., object] | None: ...  # type: ignore[override]
