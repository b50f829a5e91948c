#include "support/subprocess.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "cupola/support/error.hpp"
#include "cupola/support/files.hpp"
#include "support/interrupt.hpp"
#include "support/strings.hpp"
#include "support/variables.hpp"

namespace cupola {
namespace {

namespace fs = std::filesystem;

/// The folder and the command are the script's arguments, so the shell never reads them as code.
constexpr const char* kScript = R"(cd "$0" && TMPDIR=. "$@" </dev/null >__cupola_output 2>&1 && : >__cupola_succeeded)";

/// A process in a group of its own, so that the tools which it starts can be killed with it.
class Child {
 public:
  explicit Child(const std::vector<std::string>& command) {
    const std::vector<std::string> variables = all_variables();
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    posix_spawnattr_setsigdefault(&attributes, &children);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
    const int error =
        posix_spawn(&id_, command[0].c_str(), nullptr, &attributes, const_cast<char* const*>(c_strings(command).data()),
                    const_cast<char* const*>(c_strings(variables).data()));
    posix_spawnattr_destroy(&attributes);
    if (error != 0) throw FileError("cannot run", command[0], error);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (has_ended_) return;
    ::kill(-id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
  }

  bool has_ended() { return has_ended_ = ::waitpid(id_, nullptr, WNOHANG) != 0; }

 private:
  pid_t id_ = 0;
  bool has_ended_ = false;
};

}  // namespace

TemporaryFolder::TemporaryFolder() {
  const std::string base = get_variable("TMPDIR").value_or("");
  std::string name = fs::absolute(is_folder(base) ? base : "/tmp") / "cupola-XXXXXX";
  if (!::mkdtemp(name.data())) throw FileError("cannot make", name, errno);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void TemporaryFolder::write(const Path& name, std::string_view bytes) const {
  const Path path = path_ / name;
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes).flush()) throw FileError("cannot write", path, errno);
}

ProcessResult run_process(const std::vector<std::string>& command, const TemporaryFolder& folder) {
  std::vector<std::string> words{"/bin/sh", "-c", kScript, folder.path()};
  words.insert(words.end(), command.begin(), command.end());
  for (Child child(words); !child.has_ended();) {
    if (hears_interrupts()) check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  // A file tells of success, because a program that ignores SIGCHLD is given no exit status.
  return {fs::remove(folder.path() / "__cupola_succeeded"), read_file(folder.path() / "__cupola_output")};
}

}  // namespace cupola
