#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "compiler/compiler.hpp"

namespace cupola::python {
namespace {

/// Version 1 has no number of its own, and its rows end before the uses. A pickle has the oldest that holds it.
constexpr int kPickleVersion = 2;

using Module = Typed<"bytes | bytearray | str | os.PathLike[str]">;
using CodeName = Arg<"name", std::optional<Utf8>>;
using SymbolMapping =
    Typed<"collections.abc.Mapping[str, str | bytes] | collections.abc.Mapping[str | bytes, str | bytes]">;

/// What a pickle holds of one kernel: its symbol, and the fields of its KernelTypes.
using Row =
    std::tuple<std::string, std::string, std::vector<std::string>, std::vector<std::tuple<std::uint8_t, std::uint8_t>>,
               std::vector<std::vector<std::tuple<std::uint32_t, std::uint8_t, std::uint8_t>>>>;

void add_row(CodeInfo& info, const Row& row) {
  const auto& [symbol, declaration, ptx, uses, structs] = row;
  KernelTypes& types = info.kernel_types[symbol] = {declaration, ptx};
  for (const auto& [role, store] : uses) types.uses.push_back({ParameterUse::Role(role), ParameterUse::Store(store)});
  for (const auto& members : structs) {
    types.members.emplace_back();
    for (const auto& [offset, kind, bits] : members)
      types.members.back().push_back({offset, {DType::Kind(kind), bits}});
  }
}

Row to_row(const std::string& symbol, const KernelTypes& types) {
  Row row(symbol, types.declaration, types.ptx, {}, {});
  for (const auto [role, store] : types.uses) std::get<3>(row).emplace_back(std::uint8_t(role), std::uint8_t(store));
  for (const std::vector<StructMember>& members : types.members) {
    auto& list = std::get<4>(row).emplace_back();
    for (const auto& [offset, type] : members) list.emplace_back(offset, type.kind, type.bits);
  }
  return row;
}

PyObjectCode make(const Module& module, CodeType type, const CodeName& name, const SymbolMapping& mapping,
                  const std::vector<Row>& rows) {
  CodeInfo info{.name = name->value_or(Utf8())};
  const nb::dict given = mapping.is_none() ? nb::dict() : nb::borrow<nb::dict>(nb::dict().type()(mapping));
  for (const auto [expression, symbol] : given) {
    info.symbol_mapping[from_python<Utf8>(expression, "a name")] = from_python<Utf8>(symbol, "a symbol");
  }
  for (const Row& row : rows) add_row(info, row);
  const bool is_path = nb::isinstance<nb::str>(module) || nb::hasattr(module, "__fspath__");
  nb::object result =
      nb::cast(is_path ? ObjectCode::from_file(type, from_python<FilePath>(module, "module"), std::move(info))
                       : ObjectCode(type, from_python<Utf8>(module, "module"), std::move(info)));
  result.attr(kGivenMapping) = given;
  return result;
}

Typed<"bytes | str"> code_of(const ObjectCode& self) {
  return self.path() ? nb::cast(Utf8{self.path()->native()}) : nb::object(as_bytes(self.code()));
}

Typed<"dict[str | bytes, str | bytes]"> symbol_mapping(nb::handle_t<ObjectCode> self) {
  if (nb::hasattr(self, kGivenMapping)) return self.attr(kGivenMapping).attr("copy")();
  nb::dict mapping;
  for (const auto& [expression, symbol] : expect<ObjectCode>(self, "self").info().symbol_mapping) {
    mapping[nb::cast(Utf8{expression})] = as_bytes(symbol);
  }
  return nb::object(mapping);
}

/// Pickles name `_restore_object_code` and hold only built-in types. That must stay readable.
nb::tuple reduce(nb::handle_t<ObjectCode> self) {
  static constinit Lazy restore("cupola.core._compiler", "_restore_object_code");
  const auto& code = expect<ObjectCode>(self, "self");
  nb::list kernel_types;
  bool needs_version = false;
  for (const auto& [symbol, types] : code.info().kernel_types) {
    const bool is_first_version = types.uses.empty() && types.members.empty();
    kernel_types.append(is_first_version ? nb::make_tuple(symbol, types.declaration, types.ptx)
                                         : nb::cast(to_row(symbol, types)));
    needs_version |= !is_first_version;
  }
  nb::object arguments =
      nb::make_tuple(code_of(code), code.type(), Utf8{code.name()}, symbol_mapping(self), kernel_types);
  if (needs_version) arguments += nb::make_tuple(kPickleVersion);
  return nb::make_tuple(restore.get(), arguments);
}

}  // namespace

void bind_object_code(nb::module_& module) {
  nb::class_<ObjectCode> type(module, "ObjectCode", nb::is_weak_referenceable(), nb::dynamic_attr(),
                              "Compiled GPU code. It is checked, then loaded, when it is first used.");
  forbid_construction(type, "use Program.compile, Linker.link, or from_cubin and its like");
  def_identity(type);
  for (const CodeType format : {CodeType::cubin, CodeType::ptx, CodeType::ltoir, CodeType::fatbin, CodeType::object,
                                CodeType::library, CodeType::tileir}) {
    type.def_static(
        concat("from_", to_string(format)).c_str(),
        [format](const Module& source, const CodeName& name, const SymbolMapping& mapping) {
          return make(source, format, name, mapping, {});
        },
        "module"_a, nb::kw_only(), "name"_a = "", "symbol_mapping"_a = nb::none(),
        "Code of this format, from its bytes or its file. `symbol_mapping` maps names to mangled symbols.");
  }
  // The pickles that cuda.core writes call the second.
  for (const char* name : {"_init", "_reduce_helper"}) {
    type.def_static(name, make, "module"_a, "code_type"_a, "name"_a = "", "symbol_mapping"_a = nb::none(),
                    "kernel_types"_a = nb::tuple());
  }
  type.def_prop_ro("code", code_of, "The bytes, or the path that it was made from.")
      .def_prop_ro(
          "name", [](const ObjectCode& self) { return Utf8{self.name()}; }, "Its name in messages.")
      .def_prop_ro("code_type", &ObjectCode::type, "Its format, such as 'cubin'.")
      .def_prop_ro("symbol_mapping", symbol_mapping, "A copy of the map from name expressions to mangled symbols.")
      .def_prop_ro("architectures", &ObjectCode::architectures, "The targets that it holds code for, such as 'sm_90'.")
      .def_prop_ro(
          "handle",
          [](const ObjectCode& self) {
            // cuda.core never unloads, so numba-cuda does, and a second unload would crash the driver.
            return driver_handle<"CUlibrary">(reinterpret_cast<std::uintptr_t>(self.disown_handle()));
          },
          "The CUlibrary. Asking for it loads the code, and leaves unloading it to the caller.")
      .def(
          "get_module",
          [](const ObjectCode& self) {
            CUmodule loaded = self.module();
            self.keep_loaded();
            return driver_handle<"CUmodule">(reinterpret_cast<std::uintptr_t>(loaded));
          },
          "The CUmodule in the current context, for APIs that take no CUlibrary. The code then stays loaded.")
      .def(
          "save", [](const ObjectCode& self, const FilePath& path) { self.save(path); }, "path"_a,
          "Write the code with its kernels' names and signatures. A failed write leaves what was there.")
      .def("__reduce__", reduce)
      .def("__repr__", [](const ObjectCode& self) {
        // Loading can fail, and needs a driver: a repr must do neither.
        return concat("<ObjectCode handle=", hex(reinterpret_cast<std::uintptr_t>(self.loaded_handle())),
                      " code_type='", to_string(self.type()), "'>");
      });
}

}  // namespace cupola::python
