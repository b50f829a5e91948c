#include "compiler/emulation/ptx_store.hpp"

#include <pthread.h>

#include <map>
#include <mutex>

#include "compiler/cache/automatic.hpp"
#include "compiler/cache/digest.hpp"

namespace cupola::compiler {
namespace {

/// A file is this, a SHA-256 of the rest, the key's digest, and each source's name and text.
constexpr std::string_view kMagic = "cupola-ptx1\n";

constinit std::mutex mutex;

// Registered first, so taken last: a fork waits for compiles to end, and they may need this lock to get there.
[[gnu::constructor(101)]] void guard_forks() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
}

std::map<std::string, PtxSources>& in_memory() {
  static auto& instance = *new std::map<std::string, PtxSources>;
  return instance;
}

std::string encode(const std::string& digest, const PtxSources& sources) {
  RecordWriter writer;
  writer.text(digest).number(sources.size());
  for (const auto& [name, text] : sources) writer.text(name).text(text);
  return concat(kMagic, with_checksum(writer.bytes()));
}

PtxSources decode(const std::string& digest, std::string_view bytes) try {
  const auto fields = bytes.starts_with(kMagic) ? verified_fields(bytes.substr(kMagic.size())) : std::nullopt;
  if (!fields) return {};
  RecordReader reader(*fields);
  if (reader.text() != digest) return {};
  PtxSources sources;
  for (auto count = reader.number(); count > 0; --count) sources.push_back({reader.text(), reader.text()});
  return sources;
} catch (const ValueError&) {
  return {};
}

}  // namespace

void store_ptx(std::string_view key, const PtxSources& sources) {
  if (sources.empty()) return;
  const std::string digest = sha256(key);
  {
    const std::lock_guard lock(mutex);
    in_memory()[digest] = sources;
  }
  if (decode(digest, read_cached(CachePart::emulator_ptx, digest)) != sources)
    write_cached(CachePart::emulator_ptx, digest, encode(digest, sources));
}

PtxSources stored_ptx(std::string_view key) {
  const std::string digest = sha256(key);
  if (const std::lock_guard lock(mutex); in_memory().contains(digest)) return in_memory().at(digest);
  const PtxSources sources = decode(digest, read_cached(CachePart::emulator_ptx, digest));
  if (sources.empty()) return {};
  // The cache may drop it before the code is loaded.
  const std::lock_guard lock(mutex);
  return in_memory().try_emplace(digest, sources).first->second;
}

}  // namespace cupola::compiler
