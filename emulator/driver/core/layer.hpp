#pragma once

// The points at which the tests' layer steps in. The driver that is shipped has none, and uses these defaults.

#include <cuda.h>

#include <functional>
#include <memory>
#include <string>

namespace cupola::emulator::driver {

struct Code;
struct KernelLaunch;

/// Its functions are called with the lock held, unless they say otherwise.
class Layer {
 public:
  virtual ~Layer() = default;

  /// Around each call of a function. `enter` may fail it.
  virtual void enter(const char* /*name*/) {}
  virtual void leave() {}
  /// Just outside the lock.
  virtual void before_lock() {}
  virtual void after_unlock() {}

  virtual void note_misuse(const std::string& /*what*/) {}
  /// Tells the user, on stderr.
  virtual void print(const std::string& text);

  /// It may be called without the lock.
  virtual int version() { return CUDA_VERSION; }
  virtual int device_count();
  virtual int attribute(int /*device*/, CUdevice_attribute /*which*/, int usual) { return usual; }
  virtual std::shared_ptr<Code> load(const void* /*image*/, const std::function<std::shared_ptr<Code>()>& usual) {
    return usual();
  }

  virtual bool checks_streams() { return true; }
  /// Whether queued work must not start yet.
  virtual bool holds_work() { return false; }
  /// Before each wait for queued work, and again and again during it. It may release the lock.
  virtual void waiting() {}
  /// Whether to run a kernel whose turn has come. It is called without the lock.
  virtual bool starts(const KernelLaunch& /*launch*/) { return true; }
  /// Before one of the program's functions is called with `data`, without the lock.
  virtual void calling_back(const void* /*data*/) {}
};

Layer& layer();
/// Only while the library is being loaded.
void set_layer(Layer& replacement);

}  // namespace cupola::emulator::driver
