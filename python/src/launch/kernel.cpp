#include "launch/launch.hpp"

namespace cupola::python {
namespace {

std::string kernel_name(nb::handle name) {
  if (PyBytes_Check(name.ptr())) return {PyBytes_AS_STRING(name.ptr()), nb::len(name)};
  if (!PyUnicode_Check(name.ptr())) throw TypeError(concat("name must be a str or bytes, not ", class_name(name)));
  return nb::cast<std::string>(name);
}

Kernel from_handle(nb::handle handle, nb::handle code) {
  auto* kernel = reinterpret_cast<CUkernel>(to_address(handle, "handle"));
  return Kernel::borrow(kernel, code.is_none() ? std::nullopt : std::optional(expect<ObjectCode>(code, "mod")));
}

}  // namespace

void bind_kernel(nb::module_& module) {
  nb::class_<Kernel> type(
      module, "Kernel", nb::is_weak_referenceable(),
      "A function that the GPU can run. Launch it with `launch`, or as `kernel[grid, block](*args)`.");
  forbid_construction(type, "use cupola.kernel or ObjectCode.get_kernel");
  forbid_pickling(type, "pickle its ObjectCode instead");
  def_identity(type);
  const auto handle = [](const Kernel& self) {
    // Python cannot tell how long the number is used.
    if (const auto& code = self.code()) code->keep_loaded();
    return driver_handle<"CUkernel">(self.id());
  };
  type.def_static("from_handle", from_handle, "handle"_a.none(), "mod"_a = nb::none(),
                  "Wrap a CUkernel. Its ObjectCode is kept loaded and supplies the parameters' types.\n"
                  "That is `mod`, which can be left out where Cupola loaded the code.")
      .def_prop_ro("name", &Kernel::name, "Its name in the source, such as 'saxpy<float>'.")
      .def_prop_ro(
          "signature", [](const Kernel& self) { return self.signature().string(); },
          "What launches are checked against, such as 'fill(float*, float, int)'.")
      .def_prop_ro("handle", handle, "The CUkernel. Once it has been asked for, its code stays loaded.")
      .def_prop_ro("_handle", handle)
      .def("__repr__", [](const Kernel& self) { return concat("<Kernel handle=", hex(self.id()), ">"); });

  extend<ObjectCode>().def(
      "get_kernel", [](const ObjectCode& self, nb::handle name) { return Kernel(self, kernel_name(name)); }, "name"_a,
      "The kernel with this symbol, name expression, or name in the source. It loads the code.");
}

}  // namespace cupola::python
