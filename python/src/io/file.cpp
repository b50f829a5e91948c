#include <array>

#include "interpreter/interpreter.hpp"
#include "io/io.hpp"

namespace cupola::python {
namespace {

using io::File;
using io::Transfer;

constinit Lazy future_type("cupola.io._future", "TransferFuture");
constinit Lazy protect_writes("cupola.io._exit", "protect_writes");

io::TransferOptions transfer_options(nb::handle offset, nb::handle size, nb::handle stream, nb::handle progress) {
  io::TransferOptions options{.progress = to_progress(progress)};
  if (!offset.is_none()) options.offset = to_integer(offset, "offset", 0, INT64_MAX);
  if (!size.is_none()) options.size = to_integer(size, "size", 0, INT64_MAX);
  if (!stream.is_none()) options.stream = to_stream(stream);
  return options;
}

std::vector<io::Range> to_ranges(nb::handle pairs, bool writable) {
  std::vector<io::Range> ranges;
  for (const nb::handle pair : pairs) {
    if (!(PyTuple_Check(pair.ptr()) || PyList_Check(pair.ptr())) || nb::len(pair) != 2) {
      throw TypeError(concat("each range must be a pair of memory and a file offset, not ", class_name(pair)));
    }
    const auto offset = static_cast<std::uint64_t>(to_integer(pair[1], "offset", 0, INT64_MAX));
    ranges.push_back({to_bytes(pair[0], writable), offset});
  }
  return ranges;
}

std::optional<Device> optional_device(nb::handle device) {
  return device.is_none() ? std::nullopt : std::optional(to_device(device));
}

nb::object to_future(Transfer transfer, nb::handle result = {}) {
  const nb::object value = result ? nb::borrow(result) : nb::int_(transfer.bytes_total());
  return future_type.get()(std::move(transfer), value);
}

void bind_transfer(nb::module_& module) {
  nb::class_<Transfer>(module, "_Transfer", "What a TransferFuture watches.")
      .def(
          "wait", [](const Transfer& self) { self.wait(); }, "Wait, and raise what went wrong.")
      .def("check", &Transfer::check, "Raise what went wrong, without counting that as reported.")
      .def("cancel", &Transfer::cancel, "Stop it soon.")
      .def_prop_ro("bytes_done", &Transfer::bytes_done, "The bytes moved so far.")
      .def_prop_ro("bytes_total", &Transfer::bytes_total, "The bytes to move.")
      .def(
          "on_done",
          [](const Transfer& self, nb::callable callback) {
            self.on_done([owner = keep(callback)] {
              const AcquireGil gil;
              if (!gil) return;
              const nb::object function = kept(owner);
              if (!nb::steal(PyObject_CallNoArgs(function.ptr())).is_valid()) PyErr_WriteUnraisable(function.ptr());
            });
          },
          "callback"_a, "Call a function once it is done.");
}

// The stubs are written out, since most arguments are checked by hand.
#define SIGNATURE(name, arguments, result) nb::sig("def " name "(self, " arguments ") -> " result)
#define ONE ": object, offset: int | None = None, size: int | None = None, *, stream: object = None"
#define MANY "ranges: collections.abc.Iterable[tuple[object, int]], *, stream: object = None"
#define NEW \
  "offset: int | None = None, size: int | None = None, *, device: Device | int | None = None, stream: object = None"
#define PROGRESS ", progress: collections.abc.Callable[[int, int], object] | None = None"
#define FUTURE(result) "concurrent.futures.Future[" result "]"

auto optional(const char* name) { return nb::arg(name) = nb::none(); }

/// In Python's files it would be a size, and here it would be an offset.
void refuse_lone_number(nb::class_<File>& type, const char* name, const nb::sig& stub) {
  type.def(
      name,
      [name](const File& /*self*/, nb::handle number, nb::handle /*device*/, nb::handle /*stream*/,
             nb::handle /*progress*/) {
        if (number.is_none()) throw nb::next_overload();
        const std::string text = nb::repr(number).c_str();
        throw TypeError(concat(name, '(', text, ") could mean a size or an offset; write ", name, "(size=", text,
                               ") or ", name, "(offset=", text, ')'));
      },
      nb::arg(), nb::kw_only(), optional("device"), optional("stream"), optional("progress"), stub);
}

void bind_reads(nb::class_<File>& type) {
  refuse_lone_number(type, "read", SIGNATURE("read", "ambiguous: int, /", "typing.NoReturn"));
  refuse_lone_number(type, "read_async", SIGNATURE("read_async", "ambiguous: int, /", "typing.NoReturn"));
  type.def(
          "read",
          [](const File& self, nb::handle offset, nb::handle size, nb::handle device, nb::handle stream,
             nb::handle progress) {
            return to_python(self.read(transfer_options(offset, size, stream, progress), optional_device(device)));
          },
          optional("offset"), optional("size"), nb::kw_only(), optional("device"), optional("stream"),
          optional("progress"), SIGNATURE("read", NEW PROGRESS, "Buffer"),
          "Read the whole file, its rest from `offset`, or `size` bytes of it into a new Buffer on a GPU.\n\n"
          "With a `stream`, this and the other methods return at once, and the transfer is part of its work.")
      .def(
          "read_async",
          [](const File& self, nb::handle offset, nb::handle size, nb::handle device, nb::handle stream) {
            auto [buffer, transfer] =
                self.read_async(transfer_options(offset, size, stream, nb::none()), optional_device(device));
            return to_future(std::move(transfer), to_python(buffer));
          },
          optional("offset"), optional("size"), nb::kw_only(), optional("device"), optional("stream"),
          SIGNATURE("read_async", NEW, FUTURE("Buffer")), "Start `read`, and give a future of the Buffer.");
}

/// Binds the four forms that move given memory, in one direction.
template <bool write>
void bind_moves(nb::class_<File>& type, const std::array<const char*, 4>& names, const std::array<nb::sig, 4>& stubs,
                const std::array<const char*, 4>& docs) {
  const nb::arg memory(write ? "source" : "target");
  type.def(
          names[0],
          [](const File& self, nb::handle object, nb::handle at, nb::handle size, nb::handle stream,
             nb::handle progress) {
            const io::TransferOptions options = transfer_options(at, size, stream, progress);
            if (write && options.stream) protect_writes.get()();
            return write ? self.write(to_bytes(object, false), options)
                         : self.read_into(to_bytes(object, true), options);
          },
          memory, optional("offset"), optional("size"), nb::kw_only(), optional("stream"), optional("progress"),
          stubs[0], docs[0])
      .def(
          names[1],
          [](const File& self, nb::handle object, nb::handle at, nb::handle size, nb::handle stream) {
            const io::TransferOptions options = transfer_options(at, size, stream, nb::none());
            const Buffer bytes = to_bytes(object, !write);
            if (write) protect_writes.get()();
            return to_future(write ? self.write_async(bytes, options) : self.read_async(bytes, options));
          },
          memory, optional("offset"), optional("size"), nb::kw_only(), optional("stream"), stubs[1], docs[1])
      .def(
          names[2],
          [](const File& self, nb::handle pairs, nb::handle stream, nb::handle progress) {
            const io::TransferOptions options = transfer_options(nb::none(), nb::none(), stream, progress);
            const std::vector<io::Range> ranges = to_ranges(pairs, !write);
            if (write && options.stream) protect_writes.get()();
            return write ? self.write_batch(ranges, options) : self.read_batch(ranges, options);
          },
          "ranges"_a, nb::kw_only(), optional("stream"), optional("progress"), stubs[2], docs[2])
      .def(
          names[3],
          [](const File& self, nb::handle pairs, nb::handle stream) {
            const io::TransferOptions options = transfer_options(nb::none(), nb::none(), stream, nb::none());
            const std::vector<io::Range> ranges = to_ranges(pairs, !write);
            if (write) protect_writes.get()();
            return to_future(write ? self.write_batch_async(ranges, options) : self.read_batch_async(ranges, options));
          },
          "ranges"_a, nb::kw_only(), optional("stream"), stubs[3], docs[3]);
}

void bind_life(nb::class_<File>& type) {
  type.def(
          "__init__",
          [](File* self, nb::handle path, const std::string& mode, const std::string& backend,
             std::optional<bool> direct, std::optional<int> threads, nb::handle chunk_size) {
            new (self) File(to_path(path), mode, file_options(backend, direct, threads, chunk_size));
          },
          "path"_a, "mode"_a = "r", nb::kw_only(), "backend"_a = "auto", optional("direct"), optional("threads"),
          optional("chunk_size"),
          "Open a file with mode \"r\", \"w\", \"x\" or \"a\", and \"+\" to both read and write.\n\n"
          "`backend` is \"auto\", \"cufile\" or \"ring\". `direct` forces O_DIRECT on or off in the ring.")
      .def("tell", &File::tell, "Where a transfer without an offset starts.")
      .def("seek", &File::seek, "offset"_a, "whence"_a = SEEK_SET,
           "Move that position, as in Python's files, and give it.")
      .def("sync", &File::sync, "Wait for the transfers under way, and raise the first failure not yet reported.")
      .def("flush", &File::flush, "Do `sync`, then wait until what was written is on the disk.")
      .def("close", &File::close, "Do `sync`, and let go of the file even if that raises.")
      .def("__enter__", [](nb::handle_t<File> self) { return nb::borrow<nb::typed<nb::object, File>>(self); })
      .def("__exit__", [](File& self, const nb::args&) { self.close(); })
      .def_prop_ro(
          "is_closed", [](const File& self) { return self.is_closed(); }, "Whether close() has been called.")
      .def_prop_ro(
          "path", [](const File& self) { return to_text(self.path()); }, "The path that it was opened by.")
      .def_prop_ro("size", &File::size, "Its size in bytes, now.")
      .def_prop_ro(
          "backend", [](const File& self) { return describe(self.backend()); }, "\"cufile\" or \"ring\".")
      .def_prop_ro(
          "reason", [](const File& self) { return to_text(self.reason()); }, "Why it has that backend.")
      .def_prop_ro("method", &File::method, "How the latest transfer went: \"cuFile\", \"buffered\" or \"O_DIRECT\".")
      .def("__repr__", [](const File& self) {
        if (self.is_closed()) return nb::str("<File closed>");
        return nb::str("<File {!r} backend={}>").format(to_text(self.path()), describe(self.backend()));
      });
  forbid_pickling(type, "open it again in the other process");
}

}  // namespace

void bind_file(nb::module_& module) {
  bind_transfer(module);
  nb::class_<File> type(module, "File", nb::is_weak_referenceable(),
                        "A file that moves bytes to and from any Buffer or tensor, on a GPU or on the host.");
  bind_life(type);
  bind_reads(type);
  bind_moves<false>(
      type, {"read_into", "read_into_async", "read_batch", "read_batch_async"},
      {SIGNATURE("read_into", "target" ONE PROGRESS, "int"), SIGNATURE("read_into_async", "target" ONE, FUTURE("int")),
       SIGNATURE("read_batch", MANY PROGRESS, "int"), SIGNATURE("read_batch_async", MANY, FUTURE("int"))},
      {"Fill `target`, or its first `size` bytes, from `offset` or the file's position. Gives the count.",
       "Start `read_into`, and give a future of the number of bytes.",
       "Fill many targets together, given as pairs of a target and its offset in the file.",
       "Start `read_batch`, and give a future of the number of bytes."});
  bind_moves<true>(
      type, {"write", "write_async", "write_batch", "write_batch_async"},
      {SIGNATURE("write", "source" ONE PROGRESS, "int"), SIGNATURE("write_async", "source" ONE, FUTURE("int")),
       SIGNATURE("write_batch", MANY PROGRESS, "int"), SIGNATURE("write_batch_async", MANY, FUTURE("int"))},
      {"Write `source`, or its first `size` bytes, at `offset` or the file's position. Gives the count.",
       "Start `write`, and give a future of the number of bytes.",
       "Write many sources together, given as pairs of a source and its offset in the file.",
       "Start `write_batch`, and give a future of the number of bytes."});
}

}  // namespace cupola::python
