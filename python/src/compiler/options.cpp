#include "compiler/options.hpp"

#include <algorithm>
#include <climits>

#include "compiler/compiler.hpp"

namespace cupola::python {
namespace {

constinit Lazy program_options_type("cupola.core._compiler", "ProgramOptions");
constinit Lazy linker_options_type("cupola.core._compiler", "LinkerOptions");
constinit Lazy default_arch_type("cupola.core._compiler", "_DefaultArch");

bool is_str(nb::handle value) { return nb::isinstance<nb::str>(value); }
bool is_collection(nb::handle value) {
  return PySequence_Check(value.ptr()) && !is_str(value) && !PyBytes_Check(value.ptr()) &&
         !PyByteArray_Check(value.ptr());
}

/// An option that takes several values takes a single one too.
nb::list items_of(nb::handle value) { return nb::list(is_collection(value) ? value : nb::make_tuple(value)); }

std::string to_text(nb::handle value, const char* name) {
  if (PyLong_CheckExact(value.ptr())) return nb::str(value).c_str();
  if (nb::hasattr(value, "__fspath__")) return to_path(value, name);
  if (!is_str(value)) throw TypeError(concat(name, " must be a str, not ", class_name(value)));
  return to_bytes(value, name);
}

option::Macros to_macros(nb::handle value) {
  const auto is_pair = [](nb::handle item) {
    return PyTuple_Check(item.ptr()) && nb::len(item) == 2 && is_str(item[0]) && !is_collection(item[1]);
  };
  const auto refuse = [](nb::handle item) {
    return StateError(concat("define_macro takes a str, a (name, value) tuple, or a list or dict of them, not ",
                             nb::repr(item).c_str()));
  };
  nb::list items;
  if (nb::isinstance<nb::dict>(value)) {
    items = nb::borrow<nb::dict>(value).items();
  } else {
    // A tuple of strings could be several macros or one with its value, so only a pair is taken.
    const bool is_flat =
        PyTuple_Check(value.ptr()) && nb::len(value) > 0 && std::all_of(value.begin(), value.end(), is_str);
    items = is_flat || is_pair(value) ? nb::list(nb::make_tuple(value)) : items_of(value);
  }
  option::Macros macros;
  for (const nb::handle item : items) {
    if (is_str(item)) {
      macros.push_back(to_bytes(item, "a macro"));
    } else if (is_pair(item)) {
      const nb::object given = item[1];
      const nb::str text(PyBool_Check(given.ptr()) ? nb::int_(given.is(Py_True) ? 1 : 0) : given);
      macros.push_back(concat(to_bytes(item[0], "a macro"), "=", to_bytes(text, "a macro")));
    } else {
      throw refuse(item);
    }
  }
  return macros;
}

option::Sources to_sources(nb::handle value) {
  if (!is_collection(value)) {
    throw TypeError(concat("extra_sources must be a sequence of (name, source) tuples, not ", class_name(value)));
  }
  option::Sources sources;
  for (const nb::handle item : value) {
    const std::string what = concat("extra_sources[", sources.size(), "]");
    if (!PyTuple_Check(item.ptr()) || nb::len(item) != 2)
      throw TypeError(concat(what, " must be a 2-tuple (name, source)"));
    if (!is_str(item[0])) throw TypeError(concat("the name of ", what, " must be a string, not ", class_name(item[0])));
    sources.emplace_back(to_bytes(item[0], what), to_bytes(item[1], concat("the source of ", what)));
    if (sources.back().second.empty()) throw ValueError(concat("the source of ", what, " cannot be empty"));
  }
  return sources;
}

/// Sets a field from a Python value other than None.
struct Setter {
  const OptionInfo& info;
  nb::handle value;

  int number(nb::handle item) const { return static_cast<int>(to_integer(item, info.name, INT_MIN, INT_MAX)); }

  void operator()(option::Flag* field) const {
    // The text "false" is true to Python.
    if (is_str(value)) throw TypeError(concat(info.name, " must be True or False, not a str"));
    *field = static_cast<bool>(nb::bool_(value));
  }
  void operator()(option::Number* field) const { *field = number(value); }
  void operator()(option::Text* field) const { *field = to_text(value, info.name); }
  void operator()(option::Path* field) const {
    // A switch stands for the standard output, which NVRTC calls "-".
    if (!value.is(Py_False)) *field = value.is(Py_True) ? "-" : to_path(value, info.name);
  }
  void operator()(option::Numbers* field) const {
    for (const nb::handle item : items_of(value)) field->push_back(number(is_str(item) ? nb::int_(item) : item));
  }
  void operator()(option::Texts* field) const {
    if (std::string_view(info.kind) == "Macros") {
      *field = to_macros(value);
      return;
    }
    for (const nb::handle item : items_of(value)) field->push_back(to_text(item, info.name));
  }
  void operator()(option::Paths* field) const {
    for (const nb::handle item : items_of(value)) field->push_back(to_path(item, info.name));
  }
  void operator()(option::Sources* field) const { *field = to_sources(value); }
};

/// A dict is read directly, which spares a program that has one the import of `dataclasses`.
void fill(const std::vector<OptionField>& fields, nb::handle options, const Lazy& type) {
  const auto set = [](const OptionField& field, nb::handle value) {
    if (!value.is_none()) std::visit(Setter{*field.info, value}, field.value);
  };
  if (options.is_none()) return;
  if (!nb::isinstance<nb::dict>(options)) {
    const nb::object given = to_options(options, type);
    for (const OptionField& field : fields) set(field, nb::getattr(given, field.info->name));
    return;
  }
  for (const auto [key, value] : nb::borrow<nb::dict>(options)) {
    const std::string name = nb::str(key).c_str();
    const auto field = std::ranges::find_if(fields, [&](const OptionField& one) { return one.info->name == name; });
    if (field == fields.end()) throw TypeError(concat(type.name(), " has no option '", name, "'"));
    set(*field, value);
  }
}

nb::typed<nb::list, nb::bytes> flag_list(const std::vector<std::string>& flags) {
  nb::list result;
  for (const std::string& flag : flags) result.append(as_bytes(flag));
  return result;
}

nb::typed<nb::dict, nb::str, nb::str> option_kinds() {
  ProgramOptions options;
  nb::dict kinds;
  for (const OptionField& field : option_fields(options)) kinds[field.info->name] = field.info->kind;
  return kinds;
}

template <class Options>
std::string describe_options() {
  Options options;
  std::string text;
  for (const OptionField& field : option_fields(options)) {
    text += concat("\n", field.info->name, ": ", field.info->description);
  }
  return text;
}

}  // namespace

ProgramOptions program_options(nb::handle options) {
  ProgramOptions result;
  fill(option_fields(result), options, program_options_type);
  if (result.arch && !nb::isinstance<nb::dict>(options)) {
    result.arch_is_default = nb::isinstance(options.attr("arch"), default_arch_type.get());
  }
  return result;
}

LinkerOptions linker_options(nb::handle options) {
  LinkerOptions result;
  fill(option_fields(result), options, linker_options_type);
  return result;
}

void bind_options(nb::module_& module) {
  module.def("_describe_program_options", describe_options<ProgramOptions>)
      .def("_program_option_kinds", option_kinds)
      .def("_describe_linker_options", describe_options<LinkerOptions>)
      .def("_check_extra_sources", [](nb::handle sources) { to_sources(sources); })
      .def("_nvrtc_flags", [](nb::handle options) { return flag_list(option_flags(program_options(options))); })
      .def("_nvvm_flags",
           [](nb::handle options) { return flag_list(option_flags(program_options(options), Backend::nvvm)); })
      .def("_linker_flags", [](nb::handle options) { return flag_list(option_flags(linker_options(options))); });
}

}  // namespace cupola::python
