#include "cupola/compiler/cache.hpp"

#include <nanobind/stl/unique_ptr.h>

#include <climits>

#include "compiler/compiler.hpp"
#include "compiler/options.hpp"
#include "cupola/compiler/program_cache.hpp"

namespace cupola::python {
namespace {

std::string to_key(nb::handle key) {
  if (!nb::isinstance<nb::str>(key) && !PyBytes_Check(key.ptr()) && !PyByteArray_Check(key.ptr())) {
    throw TypeError(concat("a cache key must be bytes or str, not ", class_name(key)));
  }
  return to_bytes(key, "a cache key");
}

ObjectCode to_value(nb::handle value) {
  if (const ObjectCode* code = instance_of<ObjectCode>(value)) {
    // The file may have changed since this ObjectCode first read it.
    return code->path() ? ObjectCode::from_file(code->type(), *code->path()) : *code;
  }
  if (!PyObject_CheckBuffer(value.ptr())) {
    throw TypeError(concat("a cache value must be bytes-like or ObjectCode, not ", class_name(value)));
  }
  return {CodeType::cubin, to_bytes(value, "a cache value")};
}

std::optional<std::uint64_t> to_limit(nb::handle limit) {
  if (limit.is_none()) return std::nullopt;
  return std::max(to_integer(limit, "max_size_bytes", LLONG_MIN, LLONG_MAX), 0LL);
}

nb::bytes make_key(nb::handle code, nb::handle code_type, nb::handle options, nb::handle target_type,
                   nb::handle name_expressions, nb::handle extra_digest) {
  const std::optional<SourceType> type = to_source_type(code_type);
  if (!type) throw ValueError(concat("code_type must be c++, ptx or nvvm, not ", nb::repr(code_type).c_str()));
  std::vector<std::string> names;
  if (type == SourceType::cuda) {
    for (const nb::handle name : name_expressions) {
      // A symbol mapping keeps str and bytes apart, so the key does too.
      const bool is_text = nb::isinstance<nb::str>(name);
      if (!is_text && !PyBytes_Check(name.ptr())) {
        throw TypeError(concat("each of name_expressions must be str or bytes, not ", class_name(name)));
      }
      names.push_back(to_bytes(name, "a name") + (is_text ? "" : "\n"));
    }
  }
  std::optional<std::string> digest;
  if (!extra_digest.is_none()) digest = to_bytes(extra_digest, "extra_digest");
  return as_bytes(program_cache_key(to_source(code, *type), *type, program_options(options), to_code_type(target_type),
                                    std::move(names), digest));
}

nb::typed<nb::dict, nb::str, nb::any> info_fields() {
  const CacheInfo info = cache_info();
  nb::dict fields;
  fields["folder"] = to_str(info.folder.native());
  fields["problem"] = to_readable(info.problem);
  fields["entries"] = info.entries;
  fields["bytes"] = info.bytes;
  fields["limit"] = info.limit;
  fields["hits"] = info.hits;
  fields["misses"] = info.misses;
  return fields;
}

}  // namespace

void bind_cache(nb::module_& module) {
  using Cache = ManagedProgramCache;
  nb::class_<Cache>(module, "_ProgramStore")
      .def_static(
          "in_memory", [](nb::handle limit) { return make_memory_cache(to_limit(limit)); }, "limit"_a.none())
      .def_static(
          "on_disk",
          [](nb::handle path, nb::handle limit) {
            if (path.is_none()) return make_file_cache({}, to_limit(limit));
            return make_file_cache("." / to_path(path, "path"), to_limit(limit));
          },
          "path"_a.none(), "limit"_a.none())
      .def(
          "get",
          [](Cache& self, nb::handle key) -> std::optional<nb::bytes> {
            const std::optional<std::string> value = self.get(to_key(key));
            return value ? std::optional(as_bytes(*value)) : std::nullopt;
          },
          "key"_a.none())
      .def(
          "put", [](Cache& self, nb::handle key, nb::handle value) { self.put(to_key(key), to_value(value)); },
          "key"_a.none(), "value"_a.none())
      .def(
          "erase", [](Cache& self, nb::handle key) { return self.erase(to_key(key)); }, "key"_a.none())
      .def("size", &Cache::size)
      .def("clear", &Cache::clear);

  module
      .def("make_program_cache_key", make_key, nb::kw_only(), "code"_a.none(), "code_type"_a.none(), "options"_a.none(),
           "target_type"_a.none(), "name_expressions"_a = nb::tuple(), "extra_digest"_a = nb::none(),
           "32 bytes that stand for a compile, for a ProgramCacheResource.\n\n"
           "Options that read other files need an `extra_digest` of those files. Options that write files are refused.")
      .def("_cache_info", info_fields)
      .def("_clear_cache", clear_cache);
}

}  // namespace cupola::python
