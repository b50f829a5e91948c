#include "io/cufile/driver.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "cupola/io/support.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"

namespace cupola::io::cufile {
namespace {

constexpr const char* kOpen = "cuFileDriverOpen";

std::mutex& guard_mutex() {
  if (process::forked()) throw StateError("cuFile cannot be used in a forked child; start the process with spawn");
  // Loading can warn, which must not happen under the lock.
  api::cuFileUseCount.available();
  static auto& mutex = *new std::mutex;
  return mutex;
}

Guard::State& guard_state() {
  static auto& state = *new Guard::State;
  return state;
}

/// Puts standard input back where an open has closed it, as one does that finds nvidia-fs without its devices.
class StdinGuard {
 public:
  StdinGuard() : copy_(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {}
  ~StdinGuard() {
    if (copy_ && fcntl(STDIN_FILENO, F_GETFD) < 0) dup2(copy_.get(), STDIN_FILENO);
  }
  StdinGuard(const StdinGuard&) = delete;
  StdinGuard& operator=(const StdinGuard&) = delete;

 private:
  FileDescriptor copy_;
};

std::string text_of(const Guard& guard, std::string_view name) {
  return std::get<std::string>(current_value(guard, parameter(name)));
}

/// Where the log goes. Only CUFILE_LOGFILE_PATH moves it, so the parameters are made to act through that.
std::filesystem::path choose_log(const Guard& guard, std::string& notice) {
  std::filesystem::path path = text_of(guard, "log_file");
  const std::string folder = text_of(guard, "log_dir");
  const std::string level = text_of(guard, "log_level");
  if (path.empty() && !folder.empty()) path = concat(folder, "/cufile_", getpid(), ".log");
  if (path.empty() && (level == "INFO" || level == "DEBUG" || level == "TRACE")) {
    std::string name = std::filesystem::temp_directory_path() / "cufile_XXXXXX.log";
    if (FileDescriptor(mkstemps(name.data(), sizeof(".log") - 1))) path = name;
    notice = concat("cuFile logs at level ", level, " to ", name, "; CUFILE_LOGFILE_PATH chooses another file");
  }
  if (path.empty()) return api::cufile_log::follow_memory();

  std::error_code ignored;
  if (is_fifo(path, ignored) && !FileDescriptor(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC))) {
    fail(CU_FILE_DRIVER_INVALID_PROPS, kOpen, concat("cuFile would wait for ever to open its log, the pipe ", path));
  }
  api::cufile_log::follow(path);
  return path;
}

void refuse_what_is_fatal(const Guard& guard, const StorageFacts& facts) {
  if (!facts.configuration_error.empty()) fail(CU_FILE_DRIVER_INVALID_PROPS, kOpen, facts.configuration_error);
  if (const Support verdict = support(facts); !verdict.safe_to_open) {
    fail(CU_FILE_PLATFORM_NOT_SUPPORTED, kOpen, verdict.reason);
  }
  if (!facts.gpu && version() < kFirstWithoutDriver) {
    fail(CU_FILE_DEVICE_NOT_FOUND, kOpen, concat("cuFile ", version(), " needs a GPU and its driver"));
  }
  check_statistics_level(guard, std::get<std::uint64_t>(current_value(guard, parameter("stats_level"))), kOpen);
}

/// Another library may have set the fatal 0, which reads the same as never having been set.
void replace_zero_cache_size(const Guard& guard) {
  if (version() >= kFirstWithVectors || !api::cuFileGetParameterSizeT.available()) return;
  std::size_t size = 0;
  api::cuFileGetParameterSizeT(CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB, &size);
  if (size != 0 || Configuration::read().has_bounce_slabs) return;
  size = std::get<std::uint64_t>(current_value(guard, parameter("per_buffer_cache_size_kb")));
  api::cuFileSetParameterSizeT(CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB, size);
}

void open_first(const Guard& guard, std::string& notice) {
  const StorageFacts facts = StorageFacts::read();
  refuse_what_is_fatal(guard, facts);
  replace_zero_cache_size(guard);

  std::optional<ContextScope> scope;
  if (facts.gpu) scope.emplace(Device::current().context());
  // Only for the open, so that child processes do not inherit them. Whoever waits for the guard has released the GIL.
  std::optional<ScopedVariable> compatibility;
  if (facts.nvidia_fs && !facts.nvidia_fs_devices) compatibility.emplace("CUFILE_FORCE_COMPAT_MODE", "true");
  const ScopedVariable log("CUFILE_LOGFILE_PATH", choose_log(guard, notice));
  const StdinGuard input;

  guard->skipped_topology = std::get<bool>(current_value(guard, parameter("skip_topology_detection")));
  // An open uses the parameters up, even one that fails.
  guard->staged.clear();
  CUfileError_t status{};
  try {
    status = api::cuFileDriverOpen.unchecked();
  } catch (const std::exception& error) {
    // Its JSON reader throws through the C interface, which leaves it half open.
    guard->broken = concat("cuFile failed on a value in its cufile.json (", error.what(),
                           "); correct the file and start the process again");
    fail(CU_FILE_DRIVER_INVALID_PROPS, kOpen, guard->broken);
  }
  if (status.err != CU_FILE_SUCCESS) api::cuFileDriverOpen.fail(status);
  api::cufile_log::skip();
  process::note_cuda_started();
}

enum class Purpose { counted, implicit, session };

void open_for(Purpose purpose) {
  std::string notice;
  {
    const Guard guard;
    if (api::cuFileUseCount.unchecked() == 0) {
      open_first(guard, notice);
    } else if (purpose != Purpose::implicit) {
      api::cuFileDriverOpen();
    }
    if (purpose == Purpose::session) ++guard->sessions;
  }
  // Not a warning that could be made an error: cuFile is open by now.
  if (!notice.empty()) std::fprintf(stderr, "cupola: %s\n", notice.c_str());
}

}  // namespace

Guard::Guard() : lock_(guard_mutex()), state_(guard_state()) {
  if (!state_.broken.empty()) fail(CU_FILE_DRIVER_INVALID_PROPS, kOpen, state_.broken);
  api::cufile_log::skip();
}

Version version() {
  // The oldest that Cupola meets, which predates the call.
  int number = 1070;
  if (api::cuFileGetVersion.available()) api::cuFileGetVersion(&number);
  return Version::from_cuda(number);
}

void open() { open_for(Purpose::counted); }

void ensure_open() { open_for(Purpose::implicit); }

void prepare_query() {
  if (version() < kFirstWithPlainQueries) return ensure_open();
  const Guard guard;
}

void close() {
  const Guard guard;
  // cuFile's own exit handlers may have run.
  if (process::exiting()) return;
  if (guard->sessions > 0 && api::cuFileUseCount.unchecked() <= guard->sessions) {
    fail(CU_FILE_DRIVER_NOT_INITIALIZED, "cuFileDriverClose",
         "there is no open left to close; cuFile stays open for the files that are using it");
  }
  api::cuFileDriverClose_v2();
}

long use_count() {
  const Guard guard;
  return api::cuFileUseCount.unchecked();
}

std::uint64_t bar_size(int device) {
  const Device gpu(device);
  if (gpu.properties().integrated()) return 0;
  prepare_query();
  const ContextScope scope(gpu.context());
  std::size_t kilobytes = 0;
  api::cuFileGetBARSizeInKB(device, &kilobytes);
  return kilobytes * 1024;
}

Session::Session() { open_for(Purpose::session); }

Session::~Session() {
  if (!process::may_release()) return;
  const Blocking blocking;
  const std::lock_guard lock(guard_mutex());
  --guard_state().sessions;
  api::cuFileDriverClose_v2.release();
}

}  // namespace cupola::io::cufile
