// The state of PyTorch that changes what a graphed function does.

#include "graph/torch_settings.hpp"

#include <array>

#include "binding/binding.hpp"
#include "cupola/launch/argument_key.hpp"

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
    return found = new Getters{{torch.attr("is_grad_enabled"), torch.attr("is_inference_mode_enabled"),
                                torch.attr("get_default_dtype"), names.attr("are_subclasses_asked")},
                               names.attr("is_any_autocast_enabled"),
                               torch.attr("is_autocast_enabled"),
                               torch.attr("get_autocast_dtype"),
                               names.attr("count_dispatch_modes"),
                               names.attr("count_function_modes"),
                               names.attr("function_mode_at"),
                               names.attr("DeviceContext")};
  }

  /// Each gives a bool or a dtype, which its address identifies.
  std::array<nb::object, 4> settings;
  nb::object is_any_autocast_enabled;
  nb::object is_autocast_enabled;
  nb::object autocast_dtype;
  nb::object count_dispatch_modes;
  nb::object count_function_modes;
  nb::object function_mode_at;
  nb::object device_mode;
};

}  // namespace

bool has_users_torch_mode() {
  const Getters* torch = Getters::get();
  if (!torch) return false;
  for (int index = nb::cast<int>(torch->count_function_modes()); index-- > 0;) {
    if (!torch->function_mode_at(index).type().is(torch->device_mode)) return true;
  }
  return nb::cast<int>(torch->count_dispatch_modes()) > 0;
}

void add_torch_settings_to_key(std::string& key) {
  const Getters* torch = Getters::get();
  if (!torch) return;
  for (const nb::object& setting : torch->settings) add_to_key(key, setting().ptr());
  if (torch->is_any_autocast_enabled().is(Py_True)) {
    for (const char* device : {"cuda", "cpu"}) {
      add_to_key(key, torch->is_autocast_enabled(device).ptr());
      add_to_key(key, torch->autocast_dtype(device).ptr());
    }
  }
  for (int index = nb::cast<int>(torch->count_function_modes()); index-- > 0;) {
    key += repr_of(torch->function_mode_at(index).attr("device"));
  }
}

}  // namespace cupola::python
