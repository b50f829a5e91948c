#include <deque>

#include "api/driver.hpp"
#include "compiler/architecture.hpp"
#include "compiler/backends/link_session.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/options.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/host.hpp"

namespace cupola::compiler {
namespace {

constexpr std::size_t kLogSize = 1 << 20;

/// In the order of CodeType.
constexpr CUjitInputType kJitInputTypes[] = {CU_JIT_INPUT_PTX,       CU_JIT_INPUT_CUBIN,  CU_JIT_INPUT_NVVM,
                                             CU_JIT_INPUT_FATBINARY, CU_JIT_INPUT_OBJECT, CU_JIT_INPUT_LIBRARY};

std::uintptr_t jit_target(const std::string& arch) {
  const std::optional<Architecture> parsed = Architecture::parse(arch);
  if (!parsed) throw ValueError(unknown_architecture(arch).value());
  if (parsed->suffix.empty()) return parsed->number;
  return parsed->number + (parsed->suffix == "a" ? CU_COMPUTE_ACCELERATED_TARGET_BASE : CU_COMPUTE_FAMILY_TARGET_BASE);
}

class DriverSession final : public LinkSession {
 public:
  explicit DriverSession(const LinkerOptions& options) : name_(options.name.value()) {
    set(CU_JIT_INFO_LOG_BUFFER, reinterpret_cast<std::uintptr_t>(info_log_.data()));
    set(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, kLogSize);
    set(CU_JIT_ERROR_LOG_BUFFER, reinterpret_cast<std::uintptr_t>(error_log_.data()));
    set(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, kLogSize);
    set(CU_JIT_TARGET, jit_target(options.arch.value()));
    if (options.max_register_count) set(CU_JIT_MAX_REGISTERS, *options.max_register_count);
    if (options.optimization_level) set(CU_JIT_OPTIMIZATION_LEVEL, *options.optimization_level);
    if (options.verbose == true) set(CU_JIT_LOG_VERBOSE, 1);
    if (options.link_time_optimization == true) set(CU_JIT_LTO, 1);
    if (options.debug == true) set(CU_JIT_GENERATE_DEBUG_INFO, 1);
    if (options.lineinfo == true) set(CU_JIT_GENERATE_LINE_INFO, 1);
    const ContextScope scope(context_);
    api::cuLinkCreate(keys_.size(), keys_.data(), values_.data(), &state_);
  }

  ~DriverSession() override {
    if (const ContextScope scope(context_.handle(), std::nothrow); scope) api::cuLinkDestroy.release(state_);
  }

  void add(const ObjectCode& code) override {
    const ContextScope scope(context_);
    const std::string& image = code.image();
    const CUresult status = api::cuLinkAddData.unchecked(
        state_, kJitInputTypes[static_cast<int>(code.type())], const_cast<char*>(image.c_str()),
        image.size() + (is_binary(image) ? 0 : 1), names_.emplace_back(input_name(code)).c_str(), 0, nullptr, nullptr);
    if (status == CUDA_SUCCESS) return;
    const char* advice = code.type() == CodeType::ltoir ? " by the driver; LTO needs nvJitLink" : "";
    throw_compile_error(status, "cuLinkAddData", concat(describe(code), " cannot be linked", advice), error_log());
  }

  std::string complete() override {
    const ContextScope scope(context_);
    void* image = nullptr;
    std::size_t size = 0;
    const CUresult status = api::cuLinkComplete.unchecked(state_, &image, &size);
    if (status != CUDA_SUCCESS) throw_compile_error(status, "cuLinkComplete", name_ + " does not link", error_log());
    return {static_cast<const char*>(image), size};
  }

  std::string error_log() const override { return without_nuls(error_log_); }
  std::string info_log() const override { return without_nuls(info_log_); }
  void* handle() const override { return state_; }

 private:
  void set(CUjit_option key, std::uintptr_t value) {
    keys_.push_back(key);
    values_.push_back(reinterpret_cast<void*>(value));
  }

  std::string name_;
  /// The inputs' names outlive the link, as nvJitLink needs them to.
  std::deque<std::string> names_;
  Context context_ = Device::current().context();
  // The driver keeps pointers to all four until the state is destroyed.
  std::string info_log_ = std::string(kLogSize, '\0');
  std::string error_log_ = std::string(kLogSize, '\0');
  std::vector<CUjit_option> keys_;
  std::vector<void*> values_;
  CUlinkState state_ = nullptr;
};

}  // namespace

void check_driver_options(LinkerOptions options) {
  std::vector<std::string> refused;
  std::vector<std::string> ignored;
  for (const OptionField& field : option_fields(options)) {
    if (!is_given(field)) continue;
    if (!field.info->other_flag) {
      refused.emplace_back(field.info->name);
    } else if (!*field.info->other_flag) {
      ignored.emplace_back(field.info->name);
    }
  }
  if (!refused.empty()) throw ValueError(concat("the driver's linker lacks ", join(refused), "; install nvJitLink"));
  if (!ignored.empty()) warn(concat("the driver's linker ignores ", join(ignored), "; install nvJitLink"));
}

std::unique_ptr<LinkSession> start_driver_link(const LinkerOptions& options) {
  return std::make_unique<DriverSession>(options);
}

}  // namespace cupola::compiler
