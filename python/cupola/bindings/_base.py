"""The enums' base and the common errors. Every import of a binding runs this, so it imports nothing."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, ClassVar, Self, TypeVar

    _Member = TypeVar("_Member")


class StatusError(Exception):
    """A library call failed. `status` is its code, and `call` shows the function and its arguments."""

    status: int
    call: str = ""


class FunctionNotFoundError(RuntimeError):
    """The installed library is too old to have the function."""


class SizeError(ValueError, IndexError, RuntimeError):
    """A buffer or sequence is not as long as it must be. It is each of the types that cuda-bindings raises for that."""


class BufferTypeError(TypeError, ValueError):
    """An argument is no usable buffer. It is both of the types that cuda-bindings raises for that."""


class EnumType(type):
    """Gives enum classes the protocols of the standard ones, which take far longer to create."""

    __members__: "dict[str, Any]"
    _by_value: "dict[int, Any]"

    def __iter__(cls: "type[_Member]") -> "Iterator[_Member]":
        members: dict[int, _Member] = vars(cls)["_by_value"]
        return iter(members.values())

    def __reversed__(cls: "type[_Member]") -> "Iterator[_Member]":
        members: dict[int, _Member] = vars(cls)["_by_value"]
        return reversed(members.values())

    def __getitem__(cls: "type[_Member]", name: str) -> "_Member":
        member: _Member = vars(cls)["__members__"][name]
        return member

    def __len__(cls) -> int:
        return len(cls._by_value)

    def __contains__(cls, value: object) -> bool:
        return value in cls._by_value

    def __repr__(cls) -> str:
        return f"<enum {cls.__name__!r}>"


class Enum(int, metaclass=EnumType):
    """An int with a name. A value that a newer library returns is passed through, named `UNKNOWN_<value>`."""

    __members__: "ClassVar[dict[str, Self]]"
    _by_value: "ClassVar[dict[int, Self]]"
    name = ""
    if TYPE_CHECKING:
        value: int
    else:
        value = int.real

    def __new__(cls, value: int) -> "Self":
        try:
            return cls._by_value[value]
        except KeyError:
            raise ValueError(f"{value!r} is not a valid {cls.__name__}") from None

    @classmethod
    def _unknown(cls, value: int) -> "Self":
        member = int.__new__(cls, value)
        member.name = f"UNKNOWN_{value}"
        return member

    def __reduce__(self) -> "tuple[Any, ...]":
        cls = type(self)
        return (getattr, (cls, self.name)) if self.name in cls.__members__ else (cls._unknown, (self.value,))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}.{self.name}: {self.value}>"
