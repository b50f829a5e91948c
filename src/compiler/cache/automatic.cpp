#include "compiler/cache/automatic.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <thread>

#include "compiler/backends/tool_scope.hpp"
#include "compiler/cache/digest.hpp"
#include "compiler/cache/entry.hpp"
#include "compiler/cache/folder.hpp"
#include "compiler/image/object_code.hpp"
#include "cupola/compiler/cache.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/version.hpp"
#include "support/interrupt.hpp"
#include "support/strings.hpp"
#include "support/variables.hpp"

namespace cupola::compiler {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kDefaultLimit = std::uint64_t{1} << 30;
/// For another process's compile, which may have been suspended.
constexpr std::chrono::seconds kLongestWait{60};
/// In the order of CachePart.
constexpr const char* kParts[] = {"ptx", "tuning"};
/// What one byte of the tally stands for.
constexpr std::uint64_t kTallyUnit = 4096;

std::atomic<std::uint64_t> hits;
std::atomic<std::uint64_t> misses;

/// What CUPOLA_CACHE says, if it is a switch rather than a folder.
std::optional<bool> switched_on() {
  const std::string value = lower_case(get_variable("CUPOLA_CACHE").value_or(""));
  if (value == "off" || value == "0" || value == "false" || value == "no") return false;
  if (value.empty() || value == "on" || value == "1" || value == "true" || value == "yes") return true;
  return std::nullopt;
}

std::uint64_t size_limit() {
  const std::string text = lower_case(get_variable("CUPOLA_CACHE_SIZE").value_or(""));
  if (text.empty()) return kDefaultLimit;
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  std::string_view unit = trim(end);
  if (const std::size_t power = unit.empty() ? std::string::npos : std::string_view("kmgt").find(unit[0]);
      power != std::string::npos) {
    number *= static_cast<double>(std::uint64_t{1024} << 10 * power);
    unit.remove_prefix(1);
  }
  if (error != std::errc() || !(number >= 0 && number < 0x1p62) || !(unit.empty() || unit == "b" || unit == "ib")) {
    throw ValueError(concat("CUPOLA_CACHE_SIZE must be a size such as 500M or 2G, not \"",
                            get_variable("CUPOLA_CACHE_SIZE").value_or(""), "\""));
  }
  return static_cast<std::uint64_t>(number);
}

std::optional<Store> open_store(const char* part = "programs") {
  const fs::path folder = cache_folder();
  if (switched_on() == false || folder.empty()) return std::nullopt;
  // The folder that the user names may hold other things, and be open to others.
  return Store(folder / part, Store::Access::owner);
}

/// Entries are code that will run, so nobody else may be able to write them.
bool is_private(const Store& store) {
  struct stat status{};
  if (::stat(store.root().c_str(), &status) != 0) return errno == ENOENT;
  return status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Makes room for `size` more bytes. Listing every entry at each write would be slow, so the length of a file stands
/// for their total: appending to it needs no lock, and a writer that dies only makes it too high.
void reserve(const Store& store, std::uint64_t size, std::uint64_t limit) {
  const fs::path path = store.root() / "tally";
  const FileDescriptor tally = FileDescriptor::open(path, O_WRONLY | O_APPEND | O_CREAT, S_IRUSR | S_IWUSR);
  const auto counted = static_cast<std::uint64_t>(::lseek(tally.get(), 0, SEEK_END)) * kTallyUnit;
  if (counted == 0 || counted + size > limit) {
    // Going somewhat below the limit keeps the next writes from listing again.
    size += store.trim(std::min(limit - size, limit - limit / 10)).bytes;
    if (::ftruncate(tally.get(), 0) != 0) throw FileError("cannot write", path, errno);
  }
  write_all(tally.get(), std::string(size / kTallyUnit + 1, '.'), path);
}

void put(const Store& store, std::string_view key, std::string_view bytes) {
  const std::uint64_t limit = size_limit();
  if (bytes.size() > limit) return;
  try {
    store.create();
    if (!is_private(store)) return;
    reserve(store, bytes.size(), limit);
    store.put(key, bytes);
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the compile has succeeded all the same
  }
}

}  // namespace

fs::path cache_folder() {
  if (!switched_on().has_value()) {
    std::string folder = get_variable("CUPOLA_CACHE").value_or("");
    if (folder != "~" && !folder.starts_with("~/")) return folder;
    // No shell expands it in a Dockerfile or a .env file, and a folder called ~ is dangerous to remove.
    const std::string home = get_variable("HOME").value_or("");
    if (home.empty())
      throw ValueError(concat("CUPOLA_CACHE is \"", folder, "\", but HOME is not set; give a full path"));
    return home + folder.substr(1);
  }
  const fs::path home = cache_home();
  return home.empty() ? home : home / "cupola";
}

void note_hit() noexcept { ++hits; }
void note_miss() noexcept { ++misses; }

CacheSlot::CacheSlot(RecordWriter identity) : store_(open_store()), key_(sha256(identity.text(version()).bytes())) {
  if (store_ && (size_limit() == 0 || !is_private(*store_))) store_.reset();
}

std::optional<ObjectCode> CacheSlot::find(int oldest_version) const {
  if (!store_) return std::nullopt;
  try {
    std::optional<Entry> entry = decode_entry(store_->get(key_).value_or(""));
    if (entry && entry->version < oldest_version && !entry->code.info().kernel_types.empty()) return std::nullopt;
    if (!entry || entry->key != key_ || !is_private(*store_) || !entry->dependencies.unchanged()) return std::nullopt;
    set_dependencies(entry->code, std::make_shared<Dependencies>(std::move(entry->dependencies)));
    return entry->code;
  } catch (const FileError&) {
    return std::nullopt;
  }
}

CacheSlot::Claim CacheSlot::claim() const {
  if (!store_) return nullptr;
  std::shared_ptr<FileDescriptor> file;
  try {
    store_->create();
    file = std::make_shared<FileDescriptor>(
        FileDescriptor::open(store_->root() / "claims", O_RDWR | O_CREAT, S_IRUSR | S_IWUSR));
  } catch (const FileError&) {
    return nullptr;
  }
  // A claim is a lock on one byte of an empty file, so it ends with its process and leaves nothing behind.
  const auto byte = static_cast<off_t>(read_at<std::uint32_t>(key_, 0, "a key") >> 1);
  const auto control = [file, byte](int command, short type) {
    struct flock lock{.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return ::fcntl(file->get(), command, &lock) == 0 ? lock.l_type : -1;
  };
  if (control(F_OFD_SETLK, F_WRLCK) >= 0) {
    // Closing would not do, where a forked child has the file open too.
    return {nullptr, [control, process = ::getpid()](void* /*unused*/) {
              if (::getpid() == process) control(F_OFD_SETLK, F_UNLCK);
            }};
  }
  // If that compile fails, those who waited try side by side.
  const ToolScope::Pause pause;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (control(F_OFD_GETLK, F_WRLCK) == F_WRLCK && std::chrono::steady_clock::now() < deadline) {
    if (hears_interrupts()) check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return nullptr;
}

void CacheSlot::keep(const ObjectCode& code, Dependencies dependencies) const {
  if (!store_ || dependencies.in_doubt || !dependencies.unchanged()) return;
  put(*store_, key_, encode_entry({key_, std::move(dependencies), code}));
}

std::string read_cached(CachePart part, std::string_view key) {
  const std::optional<Store> store = open_store(kParts[static_cast<int>(part)]);
  try {
    return store && is_private(*store) ? store->get(key).value_or("") : "";
  } catch (const FileError&) {
    return "";
  }
}

void write_cached(CachePart part, std::string_view key, std::string_view bytes) {
  if (const std::optional<Store> store = open_store(kParts[static_cast<int>(part)])) put(*store, key, bytes);
}

}  // namespace cupola::compiler

namespace cupola {

CacheInfo cache_info() {
  using namespace compiler;
  CacheInfo info{.limit = size_limit(), .hits = hits, .misses = misses};
  const std::optional<Store> store = open_store();
  if (!store) return info;
  info.folder = cache_folder();
  const Blocking blocking;
  const Store::Usage usage = store->usage();
  info.entries = usage.entries;
  info.bytes = usage.bytes;

  fs::path nearest = fs::absolute(store->root());
  while (::access(nearest.c_str(), F_OK) != 0 && errno == ENOENT) nearest = nearest.parent_path();
  if (::access(nearest.c_str(), W_OK | X_OK) != 0) {
    info.problem = FileError("cannot write to", nearest, errno).what();
  } else if (!is_private(*store)) {
    info.problem = concat(store->root(), " belongs to another user, or others may write to it");
  }
  return info;
}

std::uint64_t clear_cache() {
  const std::optional<compiler::Store> store = compiler::open_store();
  const Blocking blocking;
  if (!store) return 0;
  for (const char* part : compiler::kParts) compiler::open_store(part).value().clear();
  return store->clear();
}

}  // namespace cupola
