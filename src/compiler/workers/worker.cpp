// A worker is two processes. One runs the tools. The other watches it and the program, and cleans up when either ends.

#include "compiler/workers/worker.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <set>

#include <span>
#include "api/function.hpp"
#include "compiler/workers/channel.hpp"
#include "compiler/workers/precompiled_headers.hpp"
#include "cupola/support/text.hpp"
#include "cupola/support/version.hpp"
#include "support/strings.hpp"
#include "support/subprocess.hpp"

namespace cupola::compiler {
namespace {

constexpr int kSocket = STDIN_FILENO;
/// How long it waits for work before it gives its memory back. An edit takes a person longer.
constexpr int kIdleMilliseconds = 30'000;
constexpr int kIdleMillisecondsWhenWarm = 15 * 60'000;

/// `files` has the library, and then any that it loads by name.
void load(Backend tool, const std::vector<std::string>& files) {
  static std::set<Backend> loaded;
  if (loaded.contains(tool)) return;
  for (const std::string& file : std::span(files).subspan(1)) dlopen(file.c_str(), RTLD_NOW);
  void* handle = dlopen(files.front().c_str(), RTLD_NOW);
  if (!handle) throw Error(concat("cannot load ", to_string(tool), ": ", dlerror()));
  const Library library = tool == Backend::nvrtc  ? Library::nvrtc
                          : tool == Backend::nvvm ? Library::nvvm
                                                  : Library::nvjitlink;
  api::use_library(library, handle);
  loaded.insert(tool);
}

std::string answer(std::string_view request, PrecompiledHeaders& headers) {
  RecordWriter writer;
  try {
    RecordReader reader(request);
    // A folder that has been removed holds no files, and nor does this one.
    if (::chdir(reader.text().c_str()) != 0) std::ignore = ::chdir("/proc/self/task");
    const std::vector<std::string> files = reader.texts();
    ToolCall call = read_call(reader);
    load(call.tool, files);
    const ToolResult result = call.tool == Backend::nvrtc ? headers.compile(std::move(call)) : perform(call);
    write(writer.number(static_cast<int>(Answer::result)), result);
  } catch (const Error& error) {
    writer.number(static_cast<int>(Answer::error)).text(error.what());
    writer.number(static_cast<int>(error.library())).number(error.code());
  }
  std::ignore = ::chdir("/");
  std::fflush(nullptr);
  return writer.bytes();
}

[[noreturn]] void serve(const Path& folder) {
  PrecompiledHeaders headers(folder);
  for (bool is_heard = send_message(kSocket, version()); is_heard;) {
    pollfd watched{kSocket, POLLIN};
    if (::poll(&watched, 1, headers.is_warm() ? kIdleMillisecondsWhenWarm : kIdleMilliseconds) == 0) break;
    const std::optional<std::string> request = receive_message(kSocket);
    is_heard = request && send_message(kSocket, answer(*request, headers));
  }
  _exit(0);
}

void supervise(const Path& folder) {
  int alive[2];
  const pid_t self = ::getpid();
  const pid_t server = ::pipe(alive) == 0 ? ::fork() : -1;
  if (server < 0) return;
  if (server == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::getppid() == self ? serve(folder) : _exit(0);
  }
  for (const int file : {alive[1], STDOUT_FILENO, STDERR_FILENO}) ::close(file);
  std::array watched{pollfd{kSocket, POLLRDHUP}, pollfd{alive[0], 0}};
  while (::poll(watched.data(), watched.size(), -1) < 0) continue;
  if (watched[0].revents != 0) ::kill(server, SIGKILL);
  int status = 0;
  ::waitpid(server, &status, 0);
  send_message(kSocket, RecordWriter().number(static_cast<int>(Answer::ended)).number(status).bytes());
}

}  // namespace

void run_worker() {
  if (struct stat input{}; ::fstat(kSocket, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    std::fputs("cupola-worker compiles for a program that uses Cupola, which starts it by itself\n", stderr);
    _exit(2);
  }
  for (const std::string& name : list_folder("/proc/self/fd")) {
    if (const auto file = parse_unsigned(name).value_or(0); file > STDERR_FILENO) ::close(static_cast<int>(file));
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  // It is not to be the program's child, for which a call of wait() there would wait.
  if (::fork() != 0) _exit(0);
  {
    std::optional<TemporaryFolder> folder;
    try {
      folder.emplace();
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): it only loses the precompiled headers
    }
    std::ignore = ::chdir("/");
    supervise(folder ? folder->path() : Path());
  }
  _exit(0);
}

}  // namespace cupola::compiler
