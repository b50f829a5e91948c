#include "array/import.hpp"
#include "io/io.hpp"

namespace cupola::python {

Buffer to_bytes(nb::handle object, bool writable) {
  std::optional<ImportedBytes> bytes = import_bytes(object, false);
  if (!bytes) throw TypeError(concat("a Buffer, a tensor or a bytes-like object is needed, not ", class_name(object)));
  if (writable && bytes->is_read_only) {
    throw TypeError(concat("cannot read a file into this ", class_name(object), ", which is read-only"));
  }
  return std::move(bytes->buffer);
}

std::filesystem::path to_path(nb::handle object) {
  PyObject* bytes = nullptr;
  if (!PyUnicode_FSConverter(object.ptr(), &bytes)) throw nb::python_error();
  return nb::steal<nb::bytes>(bytes).c_str();
}

nb::str to_text(const std::string& text) {
  PyObject* decoded = PyUnicode_DecodeFSDefaultAndSize(text.data(), static_cast<Py_ssize_t>(text.size()));
  if (!decoded) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

io::FileOptions file_options(const std::string& backend, std::optional<bool> direct, std::optional<int> threads,
                             nb::handle chunk_size) {
  for (const io::Backend choice : {io::Backend::automatic, io::Backend::cufile, io::Backend::ring}) {
    if (backend != describe(choice)) continue;
    io::FileOptions options{.backend = choice, .direct = direct, .threads = threads};
    if (!chunk_size.is_none()) options.chunk_size = to_size(chunk_size, "chunk_size");
    return options;
  }
  throw ValueError(concat("backend must be \"auto\", \"cufile\" or \"ring\", not \"", backend, '"'));
}

io::Progress to_progress(nb::handle callback) {
  if (callback.is_none()) return {};
  if (!PyCallable_Check(callback.ptr())) {
    throw TypeError(concat("progress must be a function of (done, total), not ", class_name(callback)));
  }
  return [callback](std::uint64_t done, std::uint64_t total) { callback(done, total); };
}

}  // namespace cupola::python
