#include "compiler/compiler.hpp"

namespace cupola::python {
namespace {

/// Version 1 has no number of its own, and its rows end before the uses. A pickle has the oldest that holds it.
constexpr int kPickleVersion = 2;

template <class T>
T to_small(nb::handle number) {
  return static_cast<T>(nb::cast<std::uint8_t>(number));
}

KernelTypes from_row(nb::handle row) {
  KernelTypes types{to_bytes(row[1], "a declaration"), to_texts(row[2], "types")};
  if (nb::len(row) == 3) return types;
  for (const nb::handle use : row[3]) {
    types.uses.push_back({to_small<ParameterUse::Role>(use[0]), to_small<ParameterUse::Store>(use[1])});
  }
  for (const nb::handle list : row[4]) {
    std::vector<StructMember>& members = types.members.emplace_back();
    for (const nb::handle member : list) {
      const DType type{to_small<DType::Kind>(member[1]), to_small<std::uint8_t>(member[2])};
      members.push_back({nb::cast<std::uint32_t>(member[0]), type});
    }
  }
  return types;
}

bool is_first_version(const KernelTypes& types) { return types.uses.empty() && types.members.empty(); }

nb::tuple to_row(const std::string& symbol, const KernelTypes& types) {
  nb::list ptx;
  for (const std::string& type : types.ptx) ptx.append(to_str(type));
  if (is_first_version(types)) return nb::make_tuple(to_str(symbol), to_str(types.declaration), ptx);
  nb::list uses;
  for (const auto [role, store] : types.uses)
    uses.append(nb::make_tuple(static_cast<int>(role), static_cast<int>(store)));
  nb::list lists;
  for (const std::vector<StructMember>& members : types.members) {
    nb::list list;
    for (const auto& [offset, type] : members) list.append(nb::make_tuple(offset, int{type.kind}, type.bits));
    lists.append(list);
  }
  return nb::make_tuple(to_str(symbol), to_str(types.declaration), ptx, uses, lists);
}

PyObjectCode make(CodeType type, nb::handle module, nb::handle name, nb::handle mapping, nb::handle kernel_types) {
  CodeInfo info{.name = name.is_none() ? "" : to_bytes(name, "name")};
  const nb::dict given = mapping.is_none() ? nb::dict() : nb::borrow<nb::dict>(nb::dict().type()(mapping));
  for (const auto [expression, symbol] : given) {
    info.symbol_mapping[to_bytes(expression, "a name")] = to_bytes(symbol, "a symbol");
  }
  for (const nb::handle row : kernel_types) info.kernel_types[to_bytes(row[0], "a symbol")] = from_row(row);
  const bool is_path = nb::isinstance<nb::str>(module) || nb::hasattr(module, "__fspath__");
  nb::object result = nb::cast(is_path ? ObjectCode::from_file(type, to_path(module, "module"), std::move(info))
                                       : ObjectCode(type, to_bytes(module, "module"), std::move(info)));
  result.attr(kGivenMapping) = given;
  return result;
}

nb::object code_of(const ObjectCode& self) {
  if (const auto& path = self.path()) return to_str(path->native());
  return as_bytes(self.code());
}

nb::typed<nb::dict, nb::any, nb::any> symbol_mapping(nb::handle_t<ObjectCode> self) {
  if (nb::hasattr(self, kGivenMapping)) return nb::borrow<nb::dict>(self.attr(kGivenMapping).attr("copy")());
  nb::dict mapping;
  for (const auto& [expression, symbol] : nb::cast<const ObjectCode&>(self).info().symbol_mapping) {
    mapping[to_str(expression)] = as_bytes(symbol);
  }
  return mapping;
}

/// Pickles name `_restore_object_code` and hold only built-in types. That must stay readable.
nb::typed<nb::tuple, nb::any, nb::any> reduce(nb::handle_t<ObjectCode> self) {
  static constinit Lazy restore("cupola.core._compiler", "_restore_object_code");
  const auto& code = nb::cast<const ObjectCode&>(self);
  nb::list kernel_types;
  bool needs_version = false;
  for (const auto& [symbol, types] : code.info().kernel_types) {
    kernel_types.append(to_row(symbol, types));
    needs_version |= !is_first_version(types);
  }
  nb::object arguments =
      nb::make_tuple(code_of(code), to_string(code.type()), to_str(code.name()), symbol_mapping(self), kernel_types);
  if (needs_version) arguments += nb::make_tuple(kPickleVersion);
  return nb::make_tuple(restore.get(), arguments);
}

}  // namespace

void bind_object_code(nb::module_& module) {
  nb::class_<ObjectCode> type(module, "ObjectCode", nb::is_weak_referenceable(), nb::dynamic_attr(),
                              "Compiled GPU code. It is checked, then loaded, when it is first used.");
  forbid_construction(type, "use Program.compile, Linker.link, or from_cubin and its like");
  def_identity(type);
  for (const CodeType format :
       {CodeType::cubin, CodeType::ptx, CodeType::ltoir, CodeType::fatbin, CodeType::object, CodeType::library}) {
    type.def_static(
        concat("from_", to_string(format)).c_str(),
        [format](nb::handle source, nb::handle name, nb::handle mapping) {
          return make(format, source, name, mapping, nb::tuple());
        },
        "module"_a, nb::kw_only(), "name"_a.none() = "", "symbol_mapping"_a = nb::none(),
        "Code of this format, from its bytes or its file. `symbol_mapping` maps names to mangled symbols.");
  }
  type.def_static(
          "_init",
          [](nb::handle source, const std::string& format, nb::handle name, nb::handle mapping,
             nb::handle kernel_types) { return make(parse_code_type(format), source, name, mapping, kernel_types); },
          "module"_a, "code_type"_a, nb::kw_only(), "name"_a.none() = "", "symbol_mapping"_a = nb::none(),
          "kernel_types"_a = nb::tuple())
      .def_static(
          // What the pickles that cuda.core wrote call.
          "_reduce_helper",
          [](nb::handle source, const std::string& format, nb::handle name, nb::handle mapping) {
            return make(parse_code_type(format), source, name, mapping, nb::tuple());
          },
          "module"_a, "code_type"_a, "name"_a.none(), "symbol_mapping"_a.none())
      .def_prop_ro("code", code_of, nb::sig("def code(self) -> bytes | str"),
                   "The bytes, or the path that it was made from.")
      .def_prop_ro(
          "name", [](const ObjectCode& self) { return to_str(self.name()); }, "Its name in messages.")
      .def_prop_ro(
          "code_type", [](const ObjectCode& self) { return to_string(self.type()); }, "Its format, such as 'cubin'.")
      .def_prop_ro("symbol_mapping", symbol_mapping, "A copy of the map from name expressions to mangled symbols.")
      .def_prop_ro(
          "architectures",
          [](const ObjectCode& self) {
            nb::list names;
            for (const std::string& name : self.architectures()) names.append(to_str(name));
            return nb::typed<nb::list, nb::str>(names);
          },
          "The targets that it holds code for, such as 'sm_90'.")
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
      .def("__reduce__", reduce)
      .def("__repr__", [](const ObjectCode& self) {
        // Loading can fail, and needs a driver: a repr must do neither.
        return concat("<ObjectCode handle=", hex(reinterpret_cast<std::uintptr_t>(self.loaded_handle())),
                      " code_type='", to_string(self.type()), "'>");
      });
}

}  // namespace cupola::python
