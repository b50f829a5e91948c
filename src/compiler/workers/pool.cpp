#include "compiler/workers/pool.hpp"

#include <pthread.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <list>
#include <mutex>
#include <thread>

#include <fcntl.h>
#include "compiler/backends/tool_scope.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/options.hpp"
#include "compiler/workers/channel.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"
#include "cupola/support/version.hpp"
#include "support/interrupt.hpp"
#include "support/limits.hpp"
#include "support/paths.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

/// A CUB kernel takes about 400 MB, and large ones more.
constexpr std::uint64_t kBytesForAWorker = std::uint64_t{1} << 30;
constexpr std::size_t kRememberedPrefixes = 16;

/// Closing its socket ends it.
struct Worker {
  FileDescriptor socket;
  uid_t user = ::geteuid();
  bool is_busy = true;
  /// Those of its latest calls, whose headers it may have precompiled.
  std::vector<std::string> prefix_keys;
};

struct Pool {
  /// Take it only inside a ToolScope, so that a fork does not find it taken.
  std::mutex mutex;
  /// The one that was used last comes first.
  std::list<std::shared_ptr<Worker>> workers;
};

Pool& pool = *new Pool;
/// A signal's handler may compile, and must not wait for the call that it has interrupted.
thread_local int leases_held = 0;

// A child must neither talk to its parent's workers nor keep them alive.
[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, [] {
  for (const auto& worker : std::exchange(pool.workers, {})) worker->socket = FileDescriptor();
});

/// Gives the process, which soon ends and leaves the worker behind, or 0.
pid_t spawn(Worker& worker) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return 0;
  // With stdout closed an end gets its number, and would then get the program's output.
  const auto above_stderr = [](int end) {
    return FileDescriptor(::fcntl(FileDescriptor(end).get(), F_DUPFD_CLOEXEC, 3));
  };
  worker.socket = above_stderr(ends[0]);
  const FileDescriptor theirs = above_stderr(ends[1]);
  if (!worker.socket || !theirs) return 0;
  std::string program = installed_path("cupola-worker");
  const std::vector<std::string> variables = all_variables();
  const std::vector<const char*> environment = c_strings(variables);
  const std::array<char*, 2> command{program.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  // In a session of its own, it does not get the terminal's Ctrl-C.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t id = 0;
  const int error = posix_spawn(&id, program.c_str(), &actions, &attributes, command.data(),
                                const_cast<char* const*>(environment.data()));
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? id : 0;
}

/// The use of one worker for one call. Unless an answer came, the worker is ended afterwards.
class Lease {
 public:
  Lease(const std::string& prefix_key, bool must_be_new) {
    while (!try_to_take(prefix_key, must_be_new)) {
      const ToolScope::Pause pause;
      if (hears_interrupts()) check_interrupt();
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    std::vector<std::string>& keys = worker_->prefix_keys;
    const std::lock_guard lock(pool.mutex);
    if (prefix_key.empty() || std::ranges::count(keys, prefix_key) > 0) return;
    if (keys.size() == kRememberedPrefixes) keys.erase(keys.begin());
    keys.push_back(prefix_key);
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    const std::lock_guard lock(pool.mutex);
    const bool was_listed = pool.workers.remove(worker_) > 0;
    worker_->is_busy = false;
    --leases_held;
    if (was_listed && is_sound_) pool.workers.push_front(worker_);
  }

  bool is_new() const { return !worker_->socket; }

  bool start() {
    const pid_t id = spawn(*worker_);
    if (id == 0) return false;
    const ToolScope::Pause pause;
    while (::waitpid(id, nullptr, 0) < 0 && errno == EINTR) continue;
    // An upgrade may have replaced the file since this library was loaded.
    return receive_message(worker_->socket.get()) == version();
  }

  std::optional<std::string> ask(std::string_view request) {
    const ToolScope::Pause pause;
    // One that has crashed has left word of it, whether or not it took the request.
    send_message(worker_->socket.get(), request);
    std::optional<std::string> answer = receive_message(worker_->socket.get());
    is_sound_ = answer && Answer(RecordReader(*answer).number()) != Answer::ended;
    return answer;
  }

  bool is_sound() const { return is_sound_; }

 private:
  bool try_to_take(const std::string& prefix_key, bool must_be_new) {
    const std::lock_guard lock(pool.mutex);
    pool.workers.remove_if([](const auto& each) { return !each->is_busy && each->user != ::geteuid(); });
    const auto busy = std::ranges::count(pool.workers, true, &Worker::is_busy);
    if (busy > 0 && leases_held == 0 && busy >= worker_limit()) return false;
    const auto knows = [&](const Worker& each) { return std::ranges::count(each.prefix_keys, prefix_key) > 0; };
    for (const auto& each : pool.workers) {
      if (!must_be_new && !each->is_busy && (!worker_ || (knows(*each) && !knows(*worker_)))) worker_ = each;
    }
    if (!worker_) worker_ = pool.workers.emplace_back(std::make_shared<Worker>());
    ++leases_held;
    return worker_->is_busy = true;
  }

  std::shared_ptr<Worker> worker_;
  bool is_sound_ = false;
};

std::string request_for(const ToolCall& call) {
  std::error_code ignored;
  RecordWriter request;
  const std::vector<Path>& files = tool_of(call.tool).files;
  request.text(std::filesystem::current_path(ignored).native()).texts({files.begin(), files.end()});
  write(request, call);
  return request.bytes();
}

[[noreturn]] void report_end(const ToolCall& call, std::optional<int> status) {
  std::string how = "ended";
  if (status && WIFEXITED(*status)) how = concat("exited with status ", WEXITSTATUS(*status));
  if (status && WIFSIGNALED(*status)) {
    const int signal = WTERMSIG(*status);
    how = signal == SIGKILL ? "was killed, perhaps for want of memory," : concat("crashed (", strsignal(signal), ")");
  }
  throw Error(concat(to_string(call.tool), " ", how, " while it was working on ",
                     call.inputs.empty() ? "its options" : call.inputs.front().name));
}

ToolResult read_answer(const ToolCall& call, std::string_view answer) {
  RecordReader reader(answer);
  const auto kind = static_cast<Answer>(reader.number());
  if (kind == Answer::result) return read_result(reader);
  if (kind == Answer::ended) report_end(call, static_cast<int>(reader.number()));
  const std::string text = reader.text();
  const auto library = static_cast<Library>(reader.number());
  const auto code = static_cast<int>(reader.number());
  if (code != 0) throw CudaError(text, library, code, "");
  throw Error(text, library, code, "");
}

}  // namespace

int worker_limit() {
  return static_cast<int>(std::clamp<std::uint64_t>(available_memory() / kBytesForAWorker, 1, cpu_limit()));
}

ToolResult call_tool(const ToolCall& call) {
  const std::string request = request_for(call), prefix_key = call.prefix_key();
  for (bool is_retry = false;; is_retry = true) {
    Lease lease(prefix_key, is_retry);
    const bool is_new = lease.is_new();
    if (is_new && !lease.start()) return call_tool_here(call);
    const std::optional<std::string> answer = lease.ask(request);
    // An old worker may have left for want of work, or have been harmed by an earlier call.
    if (!lease.is_sound() && !is_new) continue;
    if (!answer) report_end(call, std::nullopt);
    return read_answer(call, *answer);
  }
}

ToolResult call_tool_here(const ToolCall& call) {
  {
    const ToolScope::Pause pause;
    load_tool(call.tool);
  }
  // Before 13.3 NVRTC puts these handlers back with other flags, after which Ctrl-C no longer ends a wait.
  constexpr std::array kSignals{SIGINT, SIGTERM, SIGXFSZ};
  static std::mutex& one_at_a_time = *new std::mutex;
  const std::lock_guard lock(one_at_a_time);
  std::array<struct sigaction, kSignals.size()> saved{};
  for (std::size_t i = 0; i < saved.size(); ++i) sigaction(kSignals[i], nullptr, &saved[i]);
  ToolResult result = perform(call);
  for (std::size_t i = 0; i < saved.size(); ++i) sigaction(kSignals[i], &saved[i], nullptr);
  return result;
}

}  // namespace cupola::compiler
