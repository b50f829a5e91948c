"""Makes up arguments for a function, calls it, and plays the library's part."""

import ctypes
import inspect
import re

from clang.cindex import TypeKind
from generator.headers import pointee, spell

from .memory import CHARS, COUNT, fill, read, word_at

BYTES = 1 << 16
_INSUFFICIENT_SIZE = 7
_MEMORY = [bytearray(b"shared %d" % index + bytes(BYTES)) for index in range(20)]
_ADDRESSES = [ctypes.addressof(ctypes.c_char.from_buffer(memory)) for memory in _MEMORY]
_LENT = ctypes.create_string_buffer(bytes(range(256)))
_RENAMED = {"typename": "type", "length": "len", "numbytes": "bytes", "pformat": "format", "handle": "handleindirect"}
# Arguments that cannot be made up from a type.
_SPECIAL = {
    "kernelParams": lambda module: ((7, 2.5, 9), (ctypes.c_int, ctypes.c_float, ctypes.c_void_p)),
    "extra": lambda module: 0x1234,
    "values": lambda module: [5, (6, 7)],
    "nonce": lambda module: bytes(range(1, 33)),
    "counters": lambda module: module.PRMCounter_v1.from_buffer(bytearray(48)),
    "iov": lambda module: module.IOVec.from_buffer(bytearray(range(48))),
    "in_data": lambda module: b"abc",
    "hostname": lambda module: "host",
    "vgpu_metadata": lambda module: module.VgpuMetadata(),
    "pgpu_metadata": lambda module: module.VgpuPgpuMetadata(),
}


_CALLED = []
_CallbackType = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * 6)
_CALLBACK = _CallbackType(lambda *words: _CALLED.append(words) or 0)


def _is_callback(c_type):
    return c_type.get_canonical().get_pointee().kind == TypeKind.FUNCTIONPROTO and "Vdp" not in c_type.spelling


def _call_back(c_type, address, data):
    """cuda-bindings puts a function of its own in between, so what counts is what the caller's one receives."""
    parameters = c_type.get_canonical().get_pointee().argument_types()
    words = [data if parameter.spelling == "void *" else 7 + index for index, parameter in enumerate(parameters)]
    _CallbackType(word_at(address))(*[*words, 0, 0, 0, 0, 0][:6])
    return [word % 2**32 for word in _CALLED.pop()[: len(words)]]


def _plain(name):
    return name.replace("_", "").lower()


class Trial:
    """One function, with the enum argument `choice` if its other arguments depend on one."""

    def __init__(self, cursor, reference, raises, choice=None):
        self.cursor, self.raises, self.choice = cursor, raises, choice
        #: Where the nth argument is a number, it is this plus n. NVML's must stand out from uninitialised memory.
        self.first = 101 if raises else 3
        self.signature = reference.__doc__.partition("\n")[0]
        self.listed = set(re.findall(r"^(\w+) : list", reference.__doc__.partition("Returns\n")[2], re.MULTILINE))
        self.c_types = {argument.spelling: argument.type for argument in cursor.get_arguments()}
        by_plain = {_plain(name): name for name in self.c_types}
        #: The C parameter for each Python one. None means a field of some struct.
        self.inputs = {
            name: by_plain.get(_plain(name)) or by_plain.get(_RENAMED.get(name))
            for name in inspect.signature(reference).parameters
        }

    def arguments(self, module):
        """The same arguments for either package, in its own types."""
        return {name: self._argument(module, name, position) for position, name in enumerate(self.inputs)}

    def _argument(self, module, name, position):
        c_type, number = self.c_types.get(self.inputs[name]), self.first + position
        if self.cursor.spelling == "nvmlDeviceGetHandleByUUIDV":
            return {"type": 1, "uuid": b"u" * 40}[name]
        if name == "numAttributes":
            return self.first + len(self.inputs)  # cuda-bindings answers for the whole list, whatever this says.
        if name == "count" and re.search("apResources|Decompress", self.cursor.spelling):
            return 1  # cuda-bindings takes one object for these arrays.
        if name == "value" and (
            match := re.fullmatch("cuda(?:Graph)?(Stream|KernelNode)SetAttribute", self.cursor.spelling)
        ):
            return self._record(getattr(module, f"cuda{match[1]}AttrValue"), pointee(c_type), number)
        if name in _SPECIAL:
            return _SPECIAL[name](module)
        if c_type is None:
            return number
        target = pointee(c_type)
        if _is_callback(c_type):
            return ctypes.cast(_CALLBACK, ctypes.c_void_p).value
        if self.raises and name in ("data", "buffer", "code") and "size" in self.inputs:
            return memoryview(_MEMORY[position])[: number + 1]
        if target is None:
            return number if self.raises else self._value(module, c_type, number)
        if f"intptr_t {name}" in self.signature:
            return _ADDRESSES[position]
        if re.search(rf"\b(int|ull|long) {name}\b", self.signature) or (
            spell(target) == "size_t" and f"size_t {name}" in self.signature
        ):
            return number
        if self.raises and target.get_canonical().kind == TypeKind.RECORD:
            return _ADDRESSES[position]
        if self._is_list(name):
            items = 5 if "TensorMap" in self.cursor.spelling else self.first + len(self.inputs)
            items = 3 if name.startswith("pixelBox") else items
            return [self._value(module, target, number + index % 9) for index in range(items)]
        if target.kind in CHARS and target.is_const_qualified() and name not in ("buffer", "code"):
            return f"text {position}" if self.raises else b"text %d" % position
        if name == "value" and self.choice:
            return self._attribute_value(module)
        if target.get_canonical().kind in (*CHARS, TypeKind.VOID, TypeKind.FUNCTIONPROTO):
            return _MEMORY[position] if target.get_canonical().kind != TypeKind.FUNCTIONPROTO else number
        return self._value(module, target, number)

    def _is_list(self, name):
        return re.search(rf"\b{name} ?: (Optional\[)?(tuple|list)", self.signature) or (
            self.raises and name == "options"
        )

    def _attribute_value(self, module):
        driver = __import__(module.__package__, fromlist=["driver"]).driver
        if re.search("FILE|PIPE", self.choice):
            return b"file"
        wide = re.search(
            "THRESHOLD|MEM_|POOL_SIZE|PoolSize|Threshold|Mem(Current|High)", self.choice.replace("GRAPH_MEM_", "")
        )
        return driver.cuuint64_t(2**40 + 1) if wide else 1

    def _value(self, module, c_type, number):
        kind = c_type.get_canonical().kind
        cls = getattr(module, spell(c_type).removeprefix("const ").removesuffix(" const"), None)
        if kind == TypeKind.ENUM:
            # Options and attributes in a list are all of one that takes a number.
            usable = [
                m
                for m in cls
                if re.search("MAX_REGISTERS|MEMORY_TYPE$|MaxRegisters|PRESERVED|Preserved|MOSTLY|Mostly", m.name)
            ]
            return cls.__members__.get(self.choice, (usable or [*cls])[1 % len(usable or cls)])
        if kind == TypeKind.RECORD:
            return self._record(cls, c_type, number)
        if pointee(c_type) and pointee(c_type).kind in CHARS:
            return f"item {number}" if self.raises else b"item %d" % number
        return number + 0.5 if kind == TypeKind.FLOAT else cls(number) if cls else number

    @staticmethod
    def _record(cls, c_type, number):
        record = cls()
        fill(c_type, record.getPtr(), number)
        return record

    def run(self, recorder, function, arguments, status=0, by_keyword=False):
        """What the library received, call by call, and what the function returned or raised."""
        self.received, self.status, self.queried = [], status, set()
        recorder.answer = lambda *call: self._answer(recorder, *call)
        try:
            result = function(**arguments) if by_keyword else function(*arguments.values())
        except Exception as error:
            result = error
        return self.received, result

    def _answer(self, recorder, name, addresses, result):
        cursor = recorder.functions[name]
        arguments = [(a.spelling, a.type, addresses[index]) for index, a in enumerate(cursor.get_arguments())]
        # Before it fills a caller's buffer Cupola asks for its size, and both ask for the text of an error.
        if name != self.cursor.spelling:
            status = 0
        else:
            seen = {name: self._observe(name, c_type, address) for name, c_type, address in arguments}
            for c_name, c_type, address in arguments:
                if _is_callback(c_type) and "userData" in seen:
                    data = word_at(addresses[[*seen].index("userData")])
                    seen[c_name] = seen["userData"] = self.status or _call_back(c_type, address, data)
            self.received.append(seen)
            status = self.status
        returned = cursor.result_type.get_canonical()
        if pointee(returned) and pointee(returned).kind in CHARS:
            ctypes.c_char_p.from_address(result).value = b"some text"
        elif returned.kind == TypeKind.RECORD and spell(cursor.result_type) != "CUfileError_t":
            fill(returned, result, 5)
        elif returned.kind == TypeKind.LONG:
            ctypes.c_long.from_address(result).value = 77
        elif returned.kind != TypeKind.VOID:
            ctypes.c_int.from_address(result).value = status
        for seed, argument in enumerate(arguments if not status else []):
            if self._write(seed, *argument) and name.startswith("nvml"):
                ctypes.c_int.from_address(result).value = _INSUFFICIENT_SIZE

    def _python_name(self, c_name):
        return next((name for name, mapped in self.inputs.items() if mapped == c_name), None)

    def _observe(self, c_name, c_type, address):
        target, name = pointee(c_type), self._python_name(c_name)
        if target is None:
            return read(c_type, address)
        pointer = word_at(address)
        if pointer < BYTES or pointer in _ADDRESSES:
            return pointer
        if name == "kernelParams":
            return [ctypes.string_at(word_at(pointer + 8 * index), 4) for index in range(3)]
        if name is None or name in _SPECIAL:
            return self._request(target.get_canonical(), pointer)
        if _is_callback(c_type):
            return pointer
        if target.kind in (*CHARS, TypeKind.VOID):
            return ctypes.string_at(pointer)
        count = self.first if self._is_list(name) else 1
        return [read(target, pointer + index * target.get_size()) for index in range(count)]

    def _request(self, target, pointer):
        """cuda-bindings leaves outputs uninitialised. Of a struct for NVML, the version and the arguments count."""
        if target.kind != TypeKind.RECORD or not self.raises:
            return "an output"
        fields = read(target, pointer)
        given = {(self.first + position).to_bytes(8, "little") for position in range(len(self.inputs))}
        wanted = ("version", "nonce", "fieldId", "numCounters")
        return {
            name: data
            for name, data in fields.items()
            if name in wanted or (isinstance(data, bytes) and data.ljust(8, b"\0") in given)
        }

    def _write(self, seed, c_name, c_type, address):
        """Fills an output. Returns whether it is an array that was left null to ask for its size."""
        target, name = pointee(c_type), self._python_name(c_name)
        if target is None or target.is_const_qualified() or word_at(address) in _ADDRESSES:
            return False
        pointer, kind = word_at(address), target.get_canonical().kind
        if not pointer:
            self.queried.add(c_name)
            return True
        if name == "values":
            for index in range(COUNT):
                fill(target, pointer + index * target.get_size(), index)
        if (
            pointer < BYTES
            or _is_callback(c_type)
            or (name and (self._is_list(name) or kind == TypeKind.VOID or name in _SPECIAL))
        ):
            return False
        if kind in CHARS:
            ctypes.memmove(pointer, b"t\0", 2)
        elif kind == TypeKind.VOID:
            ctypes.memmove(
                pointer,
                b"\x01" if "Coredump" in self.cursor.spelling else b"\x01\0\0\0",
                1 + 3 * ("Coredump" not in self.cursor.spelling),
            )
        elif pointee(target) and pointee(target).kind in CHARS:
            ctypes.c_char_p.from_address(pointer).value = b"some text"
        elif pointee(target) and pointee(target).kind != TypeKind.VOID:
            ctypes.c_void_p.from_address(pointer).value = ctypes.addressof(_LENT)
        elif pointee(target) and c_name in self.listed:
            for index in range(self.first):
                ctypes.c_int.from_address(word_at(pointer + 8 * index)).value = index + 1
        else:
            many = c_name in self.listed | self.queried
            count = {"cpuSet": self.first + 1, "nodeSet": self.first + 1, "pstates": 16}.get(
                c_name, COUNT if many else 1
            )
            for index in range(count):
                fill(target, pointer + index * target.get_size(), seed + index, "" if many else c_name)
        return False
