#include "test_driver/layer.hpp"

#include "driver/launch/launch.hpp"

namespace cupola::emulator::driver {
namespace {

class TestLayer : public Layer {
 public:
  void enter(const char* name) override { apply_script(name); }
  void leave() override { end_call(); }
  void before_lock() override { hide_lock(); }
  void after_unlock() override { show_lock(); }
  void note_misuse(const std::string& what) override { record_misuse(what); }

  int version() override { return setting("FAKE_CUDA_VERSION", 13050); }
  int device_count() override {
    static const int count = setting("FAKE_CUDA_DEVICES", 2);
    return count;
  }
  int attribute(int device, CUdevice_attribute which, int usual) override {
    return scripted_attribute(device, which, usual);
  }
  std::shared_ptr<Code> load(const void* image, const std::function<std::shared_ptr<Code>()>& usual) override {
    return load_or_describe(image, usual);
  }

  bool checks_streams() override { return is_live(); }
  bool holds_work() override { return is_busy(); }
  void waiting() override { begin_wait(); }
  bool starts(const KernelLaunch& launch) override {
    const Locked locked;
    record_launch(launch);
    if (is_live() && !launch.instance) raise_fault(CUDA_ERROR_NOT_SUPPORTED, "the emulator has refused this kernel");
    return is_live() && launch.instance;
  }
  void calling_back(const void* data) override { begin_callback(data); }
};

[[maybe_unused]] const bool installed = (set_layer(*new TestLayer), true);

}  // namespace

int setting(const char* variable, int fallback) {
  const char* value = std::getenv(variable);
  return value ? std::stoi(value) : fallback;
}

}  // namespace cupola::emulator::driver
