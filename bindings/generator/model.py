"""What the generator knows of a library. It mirrors marshaller/tables.hpp, which says what each part means."""

from dataclasses import dataclass, field


class GeneratorError(Exception):
    """The headers and the annotations do not say enough, or disagree."""


@dataclass(eq=False)
class Type:
    """A C type, and how it looks from Python."""

    kind: str
    size: int
    name: str = ""
    flags: frozenset[str] = frozenset()
    alignment: int = 8
    base: str = ""
    family: str = ""
    element: "Type | None" = None
    fields: "list[Field]" = field(default_factory=list)
    members: dict[str, int] = field(default_factory=dict)

    @property
    def root(self) -> "Type":
        """The struct that a typedef stands for."""
        return self.element if self.kind == "record" and self.element else self


@dataclass(eq=False)
class Field:
    """A member of a struct, or one case of an attribute-dependent value."""

    name: str
    offset: int
    type: Type
    c_name: str = ""
    count: "Field | None" = None
    initial: int = 0


@dataclass(eq=False)
class Param:
    """A C parameter, or a field of one that Python sees as a parameter or a result."""

    name: str
    role: str
    slot: int
    type: Type
    is_input: bool = False
    is_output: bool = False
    flags: frozenset[str] = frozenset()
    length: int = -1
    key: int = -1
    extra: int = -1
    constant: int = 0
    sizer: str = ""


@dataclass(eq=False)
class Function:
    """A library function. `params` are in the order of the Python signature and results."""

    name: str
    c_name: str
    symbol: str
    version: int
    newest_version: int
    prototype: str
    result: str
    shape: list[str]
    params: list[Param]
    flags: frozenset[str]
    implementation: str

    @property
    def inputs(self) -> list[Param]:
        """What the caller passes."""
        return [p for p in self.params if p.is_input]

    @property
    def outputs(self) -> list[Param]:
        """What the caller gets back, after any status."""
        return [p for p in self.params if p.is_output]


@dataclass
class Module:
    """All of one library."""

    name: str
    raises: bool
    status: Type
    includes: list[str]
    types: list[Type]
    functions: list[Function]
    constants: dict[str, int]
