#include "interpreter/interpreter.hpp"
#include "io/io.hpp"

namespace cupola::python {
namespace {

using io::File;
using io::Transfer;

using Offset = Arg<"offset", std::optional<std::uint64_t>>;
using Size = Arg<"size", std::optional<std::size_t>>;
using OnStream = const std::optional<Stream>&;
using OnDevice = const std::optional<Device>&;
using Ranges = Typed<"collections.abc.Iterable[tuple[cupola._types.Array, int]]">;
using CountFuture = Typed<"concurrent.futures.Future[int]">;

constinit Lazy future_type("cupola.io._future", "TransferFuture");

auto optional(const char* name) { return nb::arg(name) = nb::none(); }

CountFuture to_future(const Transfer& transfer) { return future_type.get()(transfer, transfer.bytes_total()); }

/// For a write that may outlive its call.
void protect_write() {
  static constinit Lazy protect("cupola.io._exit", "protect_writes");
  protect.get()();
}

std::vector<io::Range> to_ranges(const Ranges& pairs, bool is_written) {
  std::vector<io::Range> ranges;
  for (const nb::handle pair : pairs) {
    if (!(PyTuple_Check(pair.ptr()) || PyList_Check(pair.ptr())) || nb::len(pair) != 2) {
      refuse_type(pair, "each range", "a pair of memory and a file offset");
    }
    ranges.push_back({to_file_memory(from_python<Array>(pair[0], "memory"), is_written),
                      from_python<std::uint64_t>(pair[1], "offset")});
  }
  return ranges;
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
          [](const Transfer& self, const nb::typed<nb::callable, void()>& callback) {
            self.on_done([owner = keep(callback)] {
              const AcquireGil gil(AcquireGil::For::user_code);
              if (!gil) return;
              const nb::object function = kept(owner);
              if (!nb::steal(PyObject_CallNoArgs(function.ptr())).is_valid()) PyErr_WriteUnraisable(function.ptr());
            });
          },
          "callback"_a, "Call a function once it is done.");
}

void bind_reads(nb::class_<File>& type) {
  // In Python's files a lone number would be a size, and here it would be an offset.
  for (const char* name : {"read", "read_async"}) {
    type.def(
        name,
        [name](const File&, const Typed<"int">& number, OnDevice, OnStream, const io::Progress&)
            ->Typed<"typing.NoReturn"> {
              const std::string text = repr_of(number);
              throw TypeError(concat(name, '(', text, ") could mean a size or an offset; write ", name, "(size=", text,
                                     ") or ", name, "(offset=", text, ')'));
            },
        nb::arg(), nb::kw_only(), optional("device"), optional("stream"), optional("progress"));
  }
  type.def(
          "read",
          [](const File& self, Offset offset, Size size, OnDevice device, OnStream stream,
             const io::Progress& progress) { return self.read({offset, size, stream, progress}, device); },
          optional("offset"), optional("size"), nb::kw_only(), optional("device"), optional("stream"),
          optional("progress"),
          "Read the whole file, its rest from `offset`, or `size` bytes of it into a new Buffer on a GPU.\n\n"
          "With a `stream`, this and the other methods return at once, and the transfer is part of its work.")
      .def(
          "read_async",
          [](const File& self, Offset offset, Size size, OnDevice device, OnStream stream) {
            const auto [buffer, transfer] = self.read_async({offset, size, stream}, device);
            return Typed<"concurrent.futures.Future[Buffer]">(future_type.get()(transfer, buffer));
          },
          optional("offset"), optional("size"), nb::kw_only(), optional("device"), optional("stream"),
          "Start `read`, and give a future of the Buffer.");
}

std::string async_doc(const char* name) {
  return concat("Start `", name, "`, and give a future of the number of bytes.");
}

/// Binds a method that moves one piece of memory, and its `_async` form.
template <bool write>
void def_move(nb::class_<File>& type, const char* name, const char* memory, const char* doc) {
  type.def(
          name,
          [](const File& self, const Array& array, Offset offset, Size size, OnStream stream,
             const io::Progress& progress) {
            const Buffer bytes = to_file_memory(array, !write);
            const io::TransferOptions options{offset, size, stream, progress};
            if (write && stream) protect_write();
            return write ? self.write(bytes, options) : self.read_into(bytes, options);
          },
          nb::arg(memory), optional("offset"), optional("size"), nb::kw_only(), optional("stream"),
          optional("progress"), doc)
      .def(
          concat(name, "_async").c_str(),
          [](const File& self, const Array& array, Offset offset, Size size, OnStream stream) {
            const Buffer bytes = to_file_memory(array, !write);
            const io::TransferOptions options{offset, size, stream};
            if (write) protect_write();
            return to_future(write ? self.write_async(bytes, options) : self.read_async(bytes, options));
          },
          nb::arg(memory), optional("offset"), optional("size"), nb::kw_only(), optional("stream"),
          async_doc(name).c_str());
}

/// Likewise for many pieces.
template <bool write>
void def_batch(nb::class_<File>& type, const char* name, const char* doc) {
  type.def(
          name,
          [](const File& self, const Ranges& pairs, OnStream stream, const io::Progress& progress) {
            if (write && stream) protect_write();
            constexpr auto move = write ? &File::write_batch : &File::read_batch;
            return (self.*move)(to_ranges(pairs, !write), {.stream = stream, .progress = progress});
          },
          "ranges"_a, nb::kw_only(), optional("stream"), optional("progress"), doc)
      .def(
          concat(name, "_async").c_str(),
          [](const File& self, const Ranges& pairs, OnStream stream) {
            if (write) protect_write();
            constexpr auto start = write ? &File::write_batch_async : &File::read_batch_async;
            return to_future((self.*start)(to_ranges(pairs, !write), {.stream = stream}));
          },
          "ranges"_a, nb::kw_only(), optional("stream"), async_doc(name).c_str());
}

void bind_life(nb::class_<File>& type) {
  type.def(
          "__init__",
          [](File* self, const FilePath& path, const std::string& mode, io::Backend backend, std::optional<bool> direct,
             std::optional<int> threads, Arg<"chunk_size", std::optional<std::size_t>> chunk_size) {
            new (self) File(path, mode, {backend, direct, threads, chunk_size});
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
      .def_prop_ro("is_closed", &File::is_closed, "Whether close() has been called.")
      .def_prop_ro(
          "path", [](const File& self) { return Utf8{self.path().native()}; }, "The path that it was opened by.")
      .def_prop_ro("size", &File::size, "Its size in bytes, now.")
      .def_prop_ro("backend", &File::backend, "\"cufile\" or \"ring\".")
      .def_prop_ro(
          "reason", [](const File& self) { return Utf8{self.reason()}; }, "Why it has that backend.")
      .def_prop_ro("method", &File::method, "How the latest transfer went: \"cuFile\", \"buffered\" or \"O_DIRECT\".")
      .def("__repr__", [](const File& self) {
        if (self.is_closed()) return nb::str("<File closed>");
        return nb::str("<File {!r} backend={}>").format(Utf8{self.path().native()}, self.backend());
      });
  def_with(type);
  forbid_pickling(type, "open it again in the other process");
}

}  // namespace

void bind_file(nb::module_& module) {
  bind_transfer(module);
  nb::class_<File> type(module, "File", nb::is_weak_referenceable(),
                        "A file that moves bytes to and from any Buffer or tensor, on a GPU or on the host.");
  bind_life(type);
  bind_reads(type);
  def_move<false>(type, "read_into", "target",
                  "Fill `target`, or its first `size` bytes, from `offset` or the file's position. Gives the count.");
  def_move<true>(type, "write", "source",
                 "Write `source`, or its first `size` bytes, at `offset` or the file's position. Gives the count.");
  def_batch<false>(type, "read_batch",
                   "Fill many targets together, given as pairs of a target and its offset in the file.");
  def_batch<true>(type, "write_batch",
                  "Write many sources together, given as pairs of a source and its offset in the file.");
}

}  // namespace cupola::python
