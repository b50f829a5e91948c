#include "cupola/compiler/cache.hpp"

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>

#include "compiler/compiler.hpp"
#include "cupola/compiler/program_cache.hpp"

namespace cupola::python {
namespace {

using CacheKey = Typed<"bytes | str">;
using CacheValue = Typed<"ObjectCode | bytes | bytearray | memoryview">;
using SizeLimit = Arg<"max_size_bytes", std::optional<std::uint64_t>>;

std::string to_key(const CacheKey& key) {
  if (!PyUnicode_Check(key.ptr()) && !PyBytes_Check(key.ptr()) && !PyByteArray_Check(key.ptr()))
    refuse_type(key, "a cache key", "bytes or str");
  return from_python<Utf8>(key, "a cache key");
}

ObjectCode to_value(const CacheValue& value) {
  if (const ObjectCode* code = instance_of<ObjectCode>(value)) {
    // The file may have changed since this ObjectCode first read it.
    return code->path() ? ObjectCode::from_file(code->type(), *code->path()) : *code;
  }
  if (!PyObject_CheckBuffer(value.ptr())) refuse_type(value, "a cache value", "bytes-like or ObjectCode");
  return {CodeType::cubin, from_python<Utf8>(value, "a cache value")};
}

nb::bytes make_key(const SourceCode& code, const nb::str& code_type, const ProgramOptions& options, CodeType target,
                   const Typed<"collections.abc.Iterable[str | bytes]">& name_expressions,
                   const Arg<"extra_digest", std::optional<Utf8>>& digest) {
  const SourceType type = to_source_type<ValueError>(code_type);
  std::vector<std::string> names;
  for (const nb::handle name : type == SourceType::cuda ? nb::tuple(name_expressions) : nb::tuple()) {
    // A symbol mapping keeps str and bytes apart, so the key does too.
    const bool is_text = nb::isinstance<nb::str>(name);
    if (!is_text && !PyBytes_Check(name.ptr())) refuse_type(name, "each of name_expressions", "str or bytes");
    names.push_back(from_python<Utf8>(name, "a name") + (is_text ? "" : "\n"));
  }
  return as_bytes(program_cache_key(to_source(code, type), type, options, target, std::move(names), *digest));
}

}  // namespace

void bind_cache(nb::module_& module) {
  using Cache = ManagedProgramCache;
  nb::class_<Cache>(module, "_ProgramStore")
      .def_static(
          "in_memory", [](SizeLimit limit) { return make_memory_cache(limit); }, "limit"_a)
      .def_static(
          "on_disk",
          [](const std::optional<FilePath>& path, SizeLimit limit) {
            return make_file_cache(path ? "." / *path : "", limit);
          },
          "path"_a, "limit"_a)
      .def("get",
           [](Cache& self, const CacheKey& key) {
             const std::optional<std::string> value = self.get(to_key(key));
             return value ? std::optional(as_bytes(*value)) : std::nullopt;
           })
      .def("put",
           [](Cache& self, const CacheKey& key, const CacheValue& value) { self.put(to_key(key), to_value(value)); })
      .def("erase", [](Cache& self, const CacheKey& key) { return self.erase(to_key(key)); })
      .def("size", &Cache::size)
      .def("clear", &Cache::clear);

  module
      .def("make_program_cache_key", make_key, nb::kw_only(), "code"_a, "code_type"_a, "options"_a.none(),
           "target_type"_a, "name_expressions"_a = nb::tuple(), "extra_digest"_a = nb::none(),
           "32 bytes that stand for a compile, for a ProgramCacheResource.\n\n"
           "Options that read other files need an `extra_digest` of those files. Options that write files are refused.")
      .def("_clear_cache", clear_cache)
      .def("_cache_info", [] {
        const auto [folder, problem, entries, bytes, limit, hits, misses] = cache_info();
        return std::tuple(Utf8{folder.native()}, to_readable(problem), entries, bytes, limit, hits, misses);
      });
}

}  // namespace cupola::python
