// cupola.module and cupola.kernel

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include "compiler/compiler.hpp"
#include "cupola/launch/kernel_output.hpp"
#include "launch/launch.hpp"

namespace cupola::python {
namespace {

using Source = Typed<"cupola._types.ModuleSource">;
using Member = Typed<"typing.Any">;

constinit Lazy array_of_view("cupola._array", "_of_view");
constinit Lazy restore_module("cupola._pickles", "restore_module");
constinit Lazy restore_kernel("cupola._pickles", "restore_kernel");

/// Source code that does anything has a space or a line break in it, and does not end like a file's name.
bool names_a_file(std::string_view text) {
  const auto ends_with = [&](const char* suffix) { return text.ends_with(suffix); };
  const bool has_suffix = std::ranges::any_of(std::array{".cu", ".cuh", ".ptx", ".cubin", ".fatbin"}, ends_with);
  return text.find_first_of("\n{;") == std::string_view::npos &&
         (has_suffix || (!text.empty() && text.find(' ') == std::string_view::npos));
}

Module::Part to_part(nb::handle source) {
  if (std::string text; nb::try_cast(source, text) && !names_a_file(text)) return text;
  if (PyBytes_Check(source.ptr())) return std::string(PyBytes_AS_STRING(source.ptr()), nb::len(source));
  if (const auto* code = instance_of<ObjectCode>(source)) return *code;
  if (std::filesystem::path path; nb::try_cast(source, path)) return path;
  refuse_type(source, "source_or_path", "CUDA C++ or the path of a file");
}

nb::typed<nb::object, Module> make_module(const Typed<"cupola._types.ModuleSources">& first, const nb::args& more,
                                          const Names& instances, const nb::kwargs& options) {
  const bool is_list = PyList_Check(first.ptr()) || PyTuple_Check(first.ptr());
  std::vector<Module::Part> parts;
  for (const nb::handle each : (is_list ? nb::tuple(first) : nb::make_tuple(first)) + more)
    parts.push_back(to_part(each));
  return module_object(Module::from_parts(parts, from_python<ProgramOptions>(options, "options"), instances));
}

Typed<"typing.Any"> compile_kernel(const Source& source, const std::string& name, const Device& gpu,
                                   const nb::kwargs& options) {
  const Module module = Module::shared(to_part(source), from_python<ProgramOptions>(options, "options"));
  const ModuleKernel all = module[name];
  return all.needs_arguments(gpu) ? nb::cast(all) : nb::cast(module.kernel(name, gpu));
}

/// Nothing where the module has no such kernel or variable.
nb::object find_member(nb::handle self, const nb::str& name) {
  const Module module = expect<Module>(self, "self");
  const std::string text = from_python<std::string>(name, "name");
  const Module::Member kind = module.kind_of(text);
  if (kind == Module::Member::none) return {};
  if (kind == Module::Member::variable) {
    nb::list members;
    for (const auto& [offset, type] : module.variable_members(text))
      members.append(nb::make_tuple(offset, type.string()));
    return array_of_view.get()(module.variable(text), members);
  }
  // From now on Python finds it without a call.
  nb::object kernel = nb::cast(module[text]);
  if (PyObject_GenericSetAttr(self.ptr(), name.ptr(), kernel.ptr()) < 0) throw nb::python_error();
  return kernel;
}

std::vector<std::string> member_names(const Module& self) {
  std::vector<std::string> names = self.kernel_names();
  std::ranges::move(self.variable_names(), std::back_inserter(names));
  return names;
}

std::string absence(nb::handle self, const nb::str& name) {
  const Module module = expect<Module>(self, "self");
  const std::vector<std::string> names = member_names(module);
  return concat("no kernel or variable \"", str_of(name), "\" in ", module.name(), "; it has",
                names.empty() ? " none" : ": " + join(names, ", ", 20));
}

Member get_attribute(nb::handle_t<Module> self, const nb::str& name) {
  // Python and its tools ask every object for such names.
  if (str_of(name).starts_with("__") && str_of(name).ends_with("__")) throw nb::attribute_error(str_of(name).c_str());
  if (nb::object found = find_member(self, name)) return found;
  throw nb::attribute_error(absence(self, name).c_str());
}

Member get_item(nb::handle_t<Module> self, const nb::str& name) {
  const auto known = nb::steal<nb::dict>(PyObject_GenericGetDict(self.ptr(), nullptr));
  if (known.contains(name)) return nb::object(known[name]);
  if (nb::object found = find_member(self, name)) return found;
  throw nb::key_error(absence(self, name).c_str());
}

/// Plain assignment would only hide the variable, and the kernels would go on reading its old value.
void assign(nb::handle_t<Module> self, const nb::str& name, const Member& values) {
  const Member member = get_attribute(self, name);
  if (instance_of<ModuleKernel>(member)) throw nb::attribute_error(concat(str_of(name), " is a kernel").c_str());
  member.attr("_assign")(values, name);
}

nb::list list_members(nb::handle_t<Module> self) {
  nb::list names(nb::handle(reinterpret_cast<PyObject*>(&PyBaseObject_Type)).attr("__dir__")(self));
  for (const std::string& name : member_names(expect<Module>(self, "self"))) {
    if (!names.attr("count")(name).equal(nb::int_(0))) continue;
    names.append(name);
  }
  return names;
}

nb::tuple reduce_kernel(const Module& module, const std::string& name) {
  return nb::make_tuple(restore_kernel.get(), nb::make_tuple(module_object(module), name));
}

template <class Result>
auto forward(const char* name) {
  return [name](const ModuleKernel& self) { return Result(nb::getattr(nb::cast(self.only_instance()), name)); };
}

void bind_module_kernel(nb::module_& module) {
  bind_class<ModuleKernel>(module, "ModuleKernel",
                           "A module's kernel, with all its overloads and instances. A launch picks one from its "
                           "arguments, and compiles it for their GPU if that is its first.\n\n"
                           "Where it stands for one kernel, it has that Kernel's properties.",
                           "take it from a cupola.module", nullptr)
      .def_prop_ro("name", &ModuleKernel::name, "The name that it was asked for by.")
      .def_prop_ro("instances", &ModuleKernel::instances, "The kernels that its launches have picked so far.")
      .def(
          "instance",
          [](nb::handle_t<ModuleKernel> self, const nb::args& args) {
            return kernel_for(self, {PySequence_Fast_ITEMS(args.ptr()), args.size()});
          },
          "The Kernel that a launch with these arguments would run. It launches nothing.")
      .def_prop_ro("signature", forward<Typed<"str">>("signature"), "What launches are checked against.")
      .def_prop_ro("ptx", forward<Typed<"str">>("ptx"), "Its PTX.")
      .def_prop_ro("sass", forward<Typed<"str">>("sass"), "Its machine code.")
      .def_prop_ro("attributes", forward<Typed<"KernelAttributes">>("attributes"), "Its registers, memory and limits.")
      .def_prop_ro("occupancy", forward<Typed<"KernelOccupancy">>("occupancy"), "How much of it fits on a GPU.")
      .def_prop_ro("num_arguments", forward<Typed<"int">>("num_arguments"), "How many parameters it has.")
      .def_prop_ro("arguments_info", forward<Typed<"list[cupola.core._kernel_records.ParamInfo]">>("arguments_info"),
                   "The offset and size of each parameter.")
      .def_prop_ro("handle", forward<Typed<"cupola.bindings.driver.CUkernel">>("handle"), "The CUkernel.")
      .def("__reduce__", [](const ModuleKernel& self) { return reduce_kernel(self.module(), self.name()); });
  extend<Kernel>().def("__reduce__", [](const Kernel& self) {
    if (const auto origin = origin_of(self)) return reduce_kernel(origin->first, origin->second);
    throw TypeError("cannot pickle a Kernel that is not a module's; pickle its ObjectCode, or use cupola.module(code)");
  });
}

}  // namespace

nb::object module_object(const Module& module) {
  static const nb::handle living = nb::module_::import_("weakref").attr("WeakValueDictionary")().release();
  return living.attr("setdefault")(module.id(), module);
}

void bind_module(nb::module_& module) {
  nb::class_<Module> type(module, "Module", nb::is_weak_referenceable(), nb::dynamic_attr(),
                          "Kernels and variables, as attributes. See `cupola.module`.");
  forbid_construction(type, "use cupola.module");
  type.def("__getattr__", get_attribute, "name"_a)
      .def("__getitem__", get_item, "name"_a, "A kernel or a variable by any C++ name, such as 'tile<64>'.")
      .def("__setattr__", assign, "name"_a, "values"_a)
      .def("__setitem__", assign, "name"_a, "values"_a, "Copy values into a variable.")
      .def("__dir__", list_members)
      .def("__reduce__",
           [](const Module& self) {
             return nb::make_tuple(restore_module.get(), nb::make_tuple(as_bytes(self.serialize())));
           })
      .def("__repr__", [](const Module& self) {
        return to_readable(concat("<Module of ", self.name(), ": ", join(member_names(self), ", ", 20), ">"));
      });
  bind_module_kernel(module);
  module
      .def(
          "module", make_module, "source_or_path"_a, "more"_a, "instances"_a = nb::tuple(), "options"_a,
          "The kernels and variables of CUDA C++, as attributes. Nothing is compiled, and no GPU touched, until one is "
          "used.\n\n"
          "Each part is source text, a file of source or of compiled code, or an ObjectCode. Several are linked.\n"
          "`instances` of templates are compiled with the first kernel. `options` are the fields of ProgramOptions.")
      .def("kernel", compile_kernel, "source_or_path"_a, "name"_a, nb::kw_only(), "device"_a = nb::none(), "options"_a,
           "Compile CUDA C++ for `device`, by default the current GPU, and return the kernel `name`.\n\n"
           "For a template without its arguments, or for overloads, each launch picks the instance, as in a module.\n"
           "`options` are the fields of ProgramOptions.")
      .def("_restore_module",
           [](const nb::bytes& bytes) -> nb::typed<nb::object, Module> {
             return module_object(Module::deserialize({bytes.c_str(), bytes.size()}));
           })
      .def("_module_kernel", [](const Module& parent, const std::string& name) { return parent[name]; })
      .def("_take_kernel_output", [] { return to_readable(take_kernel_output()); });
}

}  // namespace cupola::python
