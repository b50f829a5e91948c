#pragma once

#include "cupola/io/file.hpp"
#include "memory/memory.hpp"

namespace cupola::python {

/// The bytes of a Buffer, or of any contiguous array on a GPU or on the host, which the result keeps alive.
Buffer to_bytes(nb::handle object, bool writable);

/// From a str, bytes or os.PathLike.
std::filesystem::path to_path(nb::handle object);
/// A text that may hold a path, which need not be in UTF-8.
nb::str to_text(const std::string& text);

io::FileOptions file_options(const std::string& backend, std::optional<bool> direct, std::optional<int> threads,
                             nb::handle chunk_size);
/// It borrows `callback`, so it must not outlive the call.
io::Progress to_progress(nb::handle callback);

void bind_file(nb::module_& module);
void bind_cufile(nb::module_& module);

}  // namespace cupola::python
