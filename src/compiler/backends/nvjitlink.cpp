#include "api/nvjitlink.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "compiler/architecture.hpp"
#include "compiler/backends/link_session.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/emulation/linked_ptx.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/options.hpp"
#include "cupola/support/version.hpp"

namespace cupola::compiler {
namespace {

/// In the order of CodeType.
constexpr nvJitLinkInputType kInputTypes[] = {NVJITLINK_INPUT_PTX,    NVJITLINK_INPUT_CUBIN,  NVJITLINK_INPUT_LTOIR,
                                              NVJITLINK_INPUT_FATBIN, NVJITLINK_INPUT_OBJECT, NVJITLINK_INPUT_LIBRARY};

Version library_version() {
  unsigned major = 0;
  unsigned minor = 0;
  api::nvJitLinkVersion(&major, &minor);
  return {static_cast<int>(major), static_cast<int>(minor)};
}

// When nvJitLink calls an input invalid, it can keep a lock for good. The thread that owns it may go on linking, and
// any other hangs. That was seen for a cubin of another architecture and, before 13, for a symbol that LTO-IR defines
// again.
constexpr Version kFirstSafeWithMixedInputs{13, 0};
std::atomic<bool> may_be_locked;

nvJitLinkResult watching_lock(nvJitLinkResult status) {
  if (status == NVJITLINK_ERROR_INVALID_INPUT) may_be_locked = true;
  return status;
}

/// Whether it is a cubin that nvJitLink would refuse.
bool is_for_another_gpu(const ObjectCode& code, const std::string& arch) {
  constexpr int kRenamed = 101;
  if (code.type() != CodeType::cubin || code.architectures().size() != 1) return false;
  const auto own = Architecture::parse(code.architectures().front());
  const auto target = Architecture::parse(arch);
  if (!own || !target || own->number == kRenamed || target->number == kRenamed) return false;
  return own->number / 10 != target->number / 10 || own->number > target->number;
}

/// Until a link is complete, its thread points into it, and crashes in its next link if another thread has ended this
/// one. So unfinished links that other threads drop wait here for their own.
class DroppedLinks {
 public:
  void add(std::thread::id thread, nvJitLinkHandle handle) {
    const std::lock_guard lock(mutex_);
    handles_.emplace(thread, handle);
  }

  void destroy_own() {
    while (auto entry = take_own()) api::nvJitLinkDestroy.release(&entry.mapped());
  }

 private:
  using Handles = std::multimap<std::thread::id, nvJitLinkHandle>;

  Handles::node_type take_own() {
    const std::lock_guard lock(mutex_);
    return handles_.extract(std::this_thread::get_id());
  }

  std::mutex mutex_;
  Handles handles_;
};

DroppedLinks& dropped_links() {
  static auto& instance = *new DroppedLinks;
  return instance;
}

class Session final : public LinkSession {
 public:
  explicit Session(LinkerOptions options) : options_(std::move(options)) {}
  ~Session() override {
    if (!handle_) return;
    belongs_to_another_thread() ? dropped_links().add(thread_, handle_) : void(api::nvJitLinkDestroy.release(&handle_));
  }

  void create(std::vector<std::string> flags) {
    // For a number this small it would end the process.
    if (const auto arch = Architecture::parse(options_.arch.value()); arch && arch->number < 10) {
      throw_compile_error(NVJITLINK_ERROR_UNRECOGNIZED_ARCH, "",
                          unknown_architecture(*options_.arch).value_or("unknown architecture"), "");
    }
    dropped_links().destroy_own();
    options_.no_cache = library_version() >= kFirstLinkerWithCache;
    for (std::string& flag : option_flags(options_)) flags.push_back(std::move(flag));
    const nvJitLinkResult status = api::nvJitLinkCreate.unchecked(&handle_, flags.size(), c_strings(flags).data());
    if (status == NVJITLINK_SUCCESS) return;
    // A failure leaves a handle that holds the log. Destroying it crashes 12.4, so it is left.
    std::string log = error_log();
    handle_ = nullptr;
    throw_compile_error(status, "nvJitLinkCreate",
                        unknown_architecture(options_.arch.value()).value_or("the linker refuses " + join(flags, " ")),
                        std::move(log));
  }

  void add(const ObjectCode& code) override {
    const std::string& image = code.image();
    const std::size_t size = image.size() + (is_binary(image) ? 0 : 1);
    const std::string& name = names_.emplace_back(input_name(code));
    const nvJitLinkResult status =
        is_for_another_gpu(code, options_.arch.value())
            ? NVJITLINK_ERROR_INVALID_INPUT
            : watching_lock(api::nvJitLinkAddData.unchecked(handle_, kInputTypes[static_cast<int>(code.type())],
                                                            image.c_str(), size, name.c_str()));
    if (status == NVJITLINK_SUCCESS) return;
    const std::string targets = join(code.architectures());
    throw_compile_error(status, "nvJitLinkAddData",
                        concat(describe(code), targets.empty() ? "" : ", for " + targets + ",",
                               " cannot be linked for ", options_.arch.value(), " by nvJitLink ", library_version()),
                        error_log());
  }

  std::string complete() override {
    nvJitLinkResult status = watching_lock(api::nvJitLinkComplete.unchecked(handle_));
    // It can log this and still report success.
    if (status == NVJITLINK_SUCCESS && error_log().find("Multiple definition") != std::string::npos) {
      status = NVJITLINK_ERROR_INVALID_INPUT;
    }
    if (status != NVJITLINK_SUCCESS) {
      throw_compile_error(status, "nvJitLinkComplete", options_.name.value() + " does not link", error_log());
    }
    is_complete_ = true;
    if (options_.ptx == true) return fetch(api::nvJitLinkGetLinkedPtxSize, api::nvJitLinkGetLinkedPtx, handle_);
    return fetch(api::nvJitLinkGetLinkedCubinSize, api::nvJitLinkGetLinkedCubin, handle_);
  }

  std::string error_log() const override {
    return handle_ ? fetch_text(api::nvJitLinkGetErrorLogSize, api::nvJitLinkGetErrorLog, handle_) : "";
  }
  std::string info_log() const override {
    return fetch_text(api::nvJitLinkGetInfoLogSize, api::nvJitLinkGetInfoLog, handle_);
  }
  void* handle() const override { return handle_; }
  bool belongs_to_another_thread() const final { return !is_complete_ && thread_ != std::this_thread::get_id(); }

 private:
  LinkerOptions options_;
  /// nvJitLink keeps pointers to the inputs' names, and prints them when the link fails.
  std::deque<std::string> names_;
  nvJitLinkHandle handle_ = nullptr;
  std::thread::id thread_ = std::this_thread::get_id();
  bool is_complete_ = false;
};

}  // namespace

bool nvjitlink_may_change_thread(const std::vector<ObjectCode>& inputs) {
  const auto ptx = std::ranges::count(inputs, CodeType::ptx, &ObjectCode::type);
  const auto ltoir = std::ranges::count(inputs, CodeType::ltoir, &ObjectCode::type);
  if (may_be_locked || ptx + ltoir < std::ssize(inputs)) return false;
  return ptx == 0 || ltoir == 0 || library_version() >= kFirstSafeWithMixedInputs;
}

void keep_linked_ptx(const ObjectCode& cubin, const std::vector<ObjectCode>& inputs, const LinkerOptions& options) {
  std::vector<LinkInput> images;
  images.reserve(inputs.size());
  for (const ObjectCode& input : inputs) {
    images.push_back({kInputTypes[static_cast<int>(input.type())], input.image(), input_name(input)});
  }
  keep_linked_ptx(cubin.code(), images, option_flags(options));
}

std::unique_ptr<LinkSession> start_nvjitlink(const LinkerOptions& options, std::vector<std::string> more_flags) {
  auto session = std::make_unique<Session>(options);
  session->create(std::move(more_flags));
  return session;
}

}  // namespace cupola::compiler
