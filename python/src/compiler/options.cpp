#include "compiler/options.hpp"

#include <algorithm>

#include "compiler/compiler.hpp"

namespace cupola::python {
namespace {

bool is_str(nb::handle value) { return nb::isinstance<nb::str>(value); }
bool is_collection(nb::handle value) {
  return PySequence_Check(value.ptr()) && !is_str(value) && !PyByteArray_Check(value.ptr()) &&
         !PyBytes_Check(value.ptr());
}
bool is_pair(nb::handle item) {
  return PyTuple_Check(item.ptr()) && nb::len(item) == 2 && is_str(item[0]) && !is_collection(item[1]);
}

/// An option that takes several values takes a single one too.
nb::list items_of(nb::handle value) { return nb::list(is_collection(value) ? value : nb::make_tuple(value)); }

std::string to_text(nb::handle value, const char* name) {
  if (PyLong_CheckExact(value.ptr())) return str_of(value);
  if (is_str(value)) return from_python<Utf8>(value, name);
  if (!nb::hasattr(value, "__fspath__")) refuse_type(value, name, "a str");
  return from_python<FilePath>(value, name);
}

option::Macros to_macros(nb::handle value) {
  // A tuple of strings could be several macros or one with its value, so only a pair is taken.
  const bool is_one = is_pair(value) || (PyTuple_Check(value.ptr()) && nb::len(value) > 0 &&
                                         std::all_of(value.begin(), value.end(), is_str));
  const nb::list items = nb::isinstance<nb::dict>(value) ? nb::borrow<nb::dict>(value).items()
                                                         : items_of(is_one ? nb::make_tuple(value) : value);
  option::Macros macros;
  for (const nb::handle item : items) {
    if (!is_str(item) && !is_pair(item)) {
      throw StateError(
          concat("define_macro takes a str, a (name, value) tuple, or a list or dict of them, not ", repr_of(item)));
    }
    macros.push_back(from_python<Utf8>(is_str(item) ? nb::borrow(item) : nb::object(item[0]), "a macro"));
    if (is_str(item)) continue;
    const nb::object given = item[1];
    macros.back() +=
        '=' +
        from_python<Utf8>(nb::str(PyBool_Check(given.ptr()) ? nb::int_(int{given.is(Py_True)}) : given), "a macro");
  }
  return macros;
}

option::Sources to_sources(nb::handle value) {
  if (!is_collection(value)) refuse_type(value, "extra_sources", "a sequence of (name, source) tuples");
  option::Sources sources;
  for (const nb::handle item : value) {
    const std::string what = concat("extra_sources[", sources.size(), "]");
    const std::string source = "the source of " + what;
    if (!PyTuple_Check(item.ptr()) || nb::len(item) != 2) throw TypeError(what + " must be a 2-tuple (name, source)");
    if (!is_str(item[0])) refuse_type(item[0], ("the name of " + what).c_str(), "a string");
    sources.emplace_back(from_python<Utf8>(item[0], ""), from_python<Utf8>(item[1], source.c_str()));
    if (sources.back().second.empty()) throw ValueError(source + " cannot be empty");
  }
  return sources;
}

/// Sets a field from a Python value other than None.
struct Setter {
  const OptionInfo& info;
  nb::handle value;

  void operator()(option::Flag* field) const {
    // The text "false" is true to Python.
    if (is_str(value)) refuse_type(value, info.name, "True or False");
    *field = from_python<bool>(value, info.name);
  }
  void operator()(option::Number* field) const { *field = from_python<int>(value, info.name); }
  void operator()(option::Text* field) const { *field = to_text(value, info.name); }
  void operator()(option::Path* field) const {
    // A switch stands for the standard output, which NVRTC calls "-".
    if (!value.is(Py_False)) *field = value.is(Py_True) ? FilePath{"-"} : from_python<FilePath>(value, info.name);
  }
  void operator()(option::Numbers* field) const {
    for (const nb::handle item : items_of(value))
      field->push_back(from_python<int>(is_str(item) ? nb::int_(item) : item, info.name));
  }
  void operator()(option::Texts* field) const {
    if (std::string_view(info.kind) == "Macros") return void(*field = to_macros(value));
    for (const nb::handle item : items_of(value)) field->push_back(to_text(item, info.name));
  }
  void operator()(option::Paths* field) const {
    if (value.is(Py_False)) return;
    for (const nb::handle item : items_of(value)) field->push_back(from_python<FilePath>(item, info.name));
  }
  void operator()(option::Sources* field) const { *field = to_sources(value); }
};

/// A dict is read directly, which spares a program that has one the import of `dataclasses`.
template <class Options>
Options read_options(nb::handle given, const Lazy& type) {
  Options options;
  if (given.is_none()) return options;
  const std::vector<OptionField> fields = option_fields(options);
  const auto set = [](const OptionField& field, nb::handle value) {
    if (!value.is_none()) std::visit(Setter{*field.info, value}, field.value);
  };
  if (!nb::isinstance<nb::dict>(given)) {
    const nb::object instance = to_options(given, type);
    for (const OptionField& field : fields) set(field, nb::getattr(instance, field.info->name));
    return options;
  }
  for (const auto [key, value] : nb::borrow<nb::dict>(given)) {
    const std::string name = str_of(key);
    const auto field = std::ranges::find_if(fields, [&](const OptionField& one) { return one.info->name == name; });
    if (field == fields.end()) throw TypeError(concat(type.name(), " has no option '", name, "'"));
    set(*field, value);
  }
  return options;
}

nb::typed<nb::list, nb::bytes> flag_list(const std::vector<std::string>& flags) {
  nb::list result;
  for (const std::string& flag : flags) result.append(as_bytes(flag));
  return result;
}

/// One column of a table of options, by their names.
template <class Options, const char* OptionInfo::* column>
nb::typed<nb::dict, nb::str, nb::str> option_column() {
  Options options;
  nb::dict texts;
  for (const OptionField& field : option_fields(options)) texts[field.info->name] = field.info->*column;
  return texts;
}

}  // namespace

void bind_options(nb::module_& module) {
  module.def("_program_option_kinds", option_column<ProgramOptions, &OptionInfo::kind>)
      .def("_program_option_docs", option_column<ProgramOptions, &OptionInfo::description>)
      .def("_linker_option_docs", option_column<LinkerOptions, &OptionInfo::description>)
      .def("_check_extra_sources",
           [](const Typed<"collections.abc.Sequence[tuple[str, str | bytes | bytearray]]">& sources) {
             to_sources(sources);
           })
      .def("_program_flags",
           [](const ProgramOptions& options, Backend tool) { return flag_list(option_flags(options, tool)); })
      .def("_linker_flags", [](const LinkerOptions& options) { return flag_list(option_flags(options)); });
}

}  // namespace cupola::python

using namespace cupola::python;

cupola::ProgramOptions nb::detail::type_caster<cupola::ProgramOptions>::read(handle source, const char* /*what*/) {
  static constinit Lazy type("cupola.core._compiler", "ProgramOptions");
  static constinit Lazy default_arch("cupola.core._compiler", "_DefaultArch");
  auto options = read_options<cupola::ProgramOptions>(source, type);
  options.arch_is_default =
      options.arch && !isinstance<dict>(source) && isinstance(source.attr("arch"), default_arch.get());
  return options;
}

cupola::LinkerOptions nb::detail::type_caster<cupola::LinkerOptions>::read(handle source, const char* /*what*/) {
  static constinit Lazy type("cupola.core._compiler", "LinkerOptions");
  return read_options<cupola::LinkerOptions>(source, type);
}
