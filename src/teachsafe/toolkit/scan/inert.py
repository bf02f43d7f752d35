"""Reads a pickle without importing or calling anything that it names.

A pickle is a list of instructions such as "import this class and call it with these arguments".
Here every name gives a stand-in that only writes down what it was given.
"""

import pickle
from typing import IO, Any, NamedTuple

from teachsafe.toolkit.scan.errors import CUT_SHORT, Unreadable

# The pickle is held in memory. Tensors are stored outside it, and NumPy arrays inside.
MAX_PICKLE_BYTES = 128 * 2**20

STORAGE_TYPES = {
    "DoubleStorage": "float64",
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "ComplexDoubleStorage": "complex128",
    "ComplexFloatStorage": "complex64",
    "LongStorage": "int64",
    "IntStorage": "int32",
    "ShortStorage": "int16",
    "CharStorage": "int8",
    "ByteStorage": "uint8",
    "BoolStorage": "bool",
    "QInt8Storage": "qint8",
    "QInt32Storage": "qint32",
    "QUInt8Storage": "quint8",
    "QUInt4x2Storage": "quint4x2",
    "QUInt2x4Storage": "quint2x4",
    "UntypedStorage": None,
}


class StandIn:
    """What the pickle would have built. There is one subclass for each name in the file."""

    module = ""
    name = ""
    args: tuple
    state: Any
    pairs: list[tuple[Any, Any]]
    entries: list

    def __new__(cls, /, *args: Any, **keywords: Any) -> "StandIn":
        self = super().__new__(cls)
        self.args, self.state, self.pairs, self.entries = args, None, [*keywords.items()], []
        return self

    def __call__(self, *args: Any) -> "StandIn":
        return StandIn(self, *args)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.pairs.append((key, value))

    def append(self, entry: Any) -> None:
        self.entries.append(entry)

    add = append


class StorageKey(NamedTuple):
    """Where the pickle says that a tensor's numbers are. `size` and `offset` count entries."""

    key: str
    dtype: str | None  # None: plain bytes, whose type each tensor states.
    size: int
    offset: int = 0


# The pure Python unpickler: the one in C reserves whatever memory a damaged index asks for.
class InertUnpickler(pickle._Unpickler):
    """Loads a pickle as stand-ins, and notes which storages it refers to."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(_Limited(file), encoding="latin1")
        self.storages: dict[str, StorageKey] = {}

    def find_class(self, module: str, name: str) -> type[StandIn]:
        return type("StandIn", (StandIn,), {"module": module, "name": name})

    def get_extension(self, code: int) -> None:
        raise Unreadable(CUT_SHORT)  # A second way to name a class, which PyTorch never uses.

    def persistent_load(self, saved: Any) -> Any:
        if saved[0] == "module":  # The old format saves a class together with its source.
            return saved[1]
        _, kind, key, _device, size, *view = saved
        if kind.name not in STORAGE_TYPES:
            raise Unreadable(
                f"it holds the unknown type {kind.name}; check it with the tool that wrote it"
            )
        whole = self.storages[key] = StorageKey(key, STORAGE_TYPES[kind.name], size)
        if view and view[0]:
            _, offset, size = view[0]
            return whole._replace(size=size, offset=offset)
        return whole


class _Limited:
    """A file that refuses to give more than MAX_PICKLE_BYTES."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.left = file, MAX_PICKLE_BYTES

    def read(self, length: int) -> bytes:
        self._spend(length)
        return self.file.read(length)

    def readline(self) -> bytes:
        line = self.file.readline(self.left + 1)
        self._spend(len(line))
        return line

    def _spend(self, length: int) -> None:
        self.left -= length
        if self.left < 0:
            raise Unreadable(
                f"it holds over {MAX_PICKLE_BYTES // 2**20} MiB outside its tensors, or is "
                "damaged; save large NumPy arrays as tensors"
            )
