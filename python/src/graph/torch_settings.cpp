// The state of PyTorch that changes what a graphed function does.

#include "graph/torch_settings.hpp"

#include "array/libraries.hpp"
#include "cupola/launch/argument_key.hpp"
#include "interpreter/interpreter.hpp"

namespace cupola::python {
namespace {

struct Getters {
  /// Null until PyTorch has been imported.
  static const Getters* get() {
    static const nb::handle name = PyUnicode_InternFromString("torch");
    static const Getters* found = nullptr;
    if (found) return found;
    const nb::handle torch = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
    if (!torch || torch.is_none()) return nullptr;
    const nb::module_ names = nb::module_::import_("cupola.torch._private");
    return found = new Getters{torch.attr("is_grad_enabled"), torch.attr("get_default_dtype"),
                               names.attr("count_function_modes"), names.attr("function_mode_at"),
                               names.attr("DeviceContext")};
  }

  int mode_count() const { return nb::cast<int>(count_modes()); }

  nb::object is_grad_enabled;
  nb::object default_dtype;
  nb::object count_modes;
  nb::object mode_at;
  nb::object device_mode;
};

}  // namespace

bool has_users_torch_mode() {
  const Getters* torch = Getters::get();
  if (!torch) return false;
  for (int index = torch->mode_count(); index-- > 0;) {
    if (!torch->mode_at(index).type().is(torch->device_mode)) return true;
  }
  return has_torch_mode();
}

void add_torch_settings_to_key(std::string& key) {
  const Getters* torch = Getters::get();
  if (!torch) return;
  add_to_key(key, torch->is_grad_enabled().is(Py_True));
  add_to_key(key, torch->default_dtype().ptr());
  for (int index = torch->mode_count(); index-- > 0;) key += repr_of(torch->mode_at(index).attr("device"));
}

}  // namespace cupola::python
