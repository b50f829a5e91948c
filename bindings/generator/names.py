"""How C names become Python names."""

import keyword
import re

from .annotations import Annotations

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def snake_case(name: str) -> str:
    """`busIdLegacy` as `bus_id_legacy`."""
    return re.sub("_+", "_", _WORD_START.sub("_", name)).lower()


def upper_case(name: str) -> str:
    """`GpuIdle` as `GPU_IDLE`. A name in capitals stays as it is."""
    return name if name.isupper() else snake_case(name).upper()


class Names:
    """Libraries that return a status keep their C names. Those that raise drop their prefix and use snake case."""

    def __init__(self, notes: Annotations) -> None:
        self._notes = notes
        self._prefix = re.compile(f"^(?:{notes.library.get('prefix', '')})")

    def function(self, name: str) -> str:
        """The name of a function."""
        if renamed := self._notes.lookup("function_names", name):
            return renamed
        return self._member(self._prefix.sub("", name))

    def type(self, name: str) -> str:
        """The name of an enum or a struct."""
        if renamed := self._notes.lookup("type_names", name):
            return renamed
        return self._prefix.sub("", name).removesuffix("_t") if self._notes.raises else name

    def dtype(self, record: str) -> str:
        """The module attribute that holds the NumPy dtype of the Python class `record`."""
        return (self._notes.lookup("dtype_names", record) or snake_case(record)) + "_dtype"

    def parameter(self, name: str) -> str:
        """The keyword of a parameter."""
        name = self._notes.lookup("parameter_names", name) or self._member(name)
        return f"{name}_" if keyword.iskeyword(name) else name

    def field(self, record: str, name: str) -> str:
        """The attribute for a field of the C struct `record`."""
        renamed = self._notes.lookup("field_names", f"{record}.{name}") or self._notes.lookup("field_names", name)
        return renamed or self._member(name)

    def enumerators(self, enum: str, name: str) -> list[str]:
        """The name of a member of the Python enum `enum`, and then its aliases."""
        if noted := self._notes.lookup("enumerator_names", name).split():
            return noted
        if (prefix := self._notes.library.get("camel_case_enumerator_prefix")) and name.startswith(prefix):
            return [upper_case(name.removeprefix(prefix)), name.removeprefix(prefix)]
        return [self._strip(enum, name)]

    def _strip(self, enum: str, name: str) -> str:
        for prefix in self._notes.library.get("enumerator_prefixes", []):
            if name.startswith(prefix):
                return name.removeprefix(prefix).removeprefix(snake_case(enum).upper() + "_")
        return name

    def _member(self, name: str) -> str:
        if not self._notes.raises:
            return name
        for word, spelling in self._notes.library.get("words", {}).items():
            name = name.replace(word, spelling)
        return snake_case(name)
