#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cupola/api/handles.hpp"
#include "cupola/compiler/object_code.hpp"
#include "cupola/launch/signature.hpp"
#include "cupola/support/handle.hpp"

namespace cupola {

struct KernelState;

/// A function that the GPU can run. It keeps its code loaded, and may be launched on any GPU that the code suits.
class Kernel : public Handle<Kernel, KernelState> {
 public:
  static constexpr const char* kName = "Kernel";

  /// Loads `code` and finds a kernel by its symbol, by a name expression that it was compiled with, or by its name in
  /// the source where only one has that.
  Kernel(const ObjectCode& code, std::string_view name);
  /// Another copy of the kernel whose `share()` gave `state`.
  explicit Kernel(const std::shared_ptr<KernelState>& state) noexcept;
  /// Wraps a handle. Its code is kept loaded and supplies the parameters' types. That is `code`, which can be left out
  /// where Cupola loaded it.
  static Kernel borrow(CUkernel handle, const std::optional<ObjectCode>& code = std::nullopt);

  /// Its name in the source, such as "saxpy<float>".
  const std::string& name() const;
  /// What it takes, read once. The first call needs a context, and without `context` uses the current GPU's.
  const Signature& signature(CUcontext context = nullptr) const;
  /// The code that it is part of, unless another library loaded that.
  const std::optional<ObjectCode>& code() const;
  /// For the driver's own calls, while a copy lives or after `code()->keep_loaded()`. Null once closed.
  CUkernel handle() const noexcept { return raw<CUkernel>(); }
};

}  // namespace cupola
