#include "cupola/io/safetensors.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <set>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "io/file_state.hpp"
#include "io/safetensors_format.hpp"

namespace cupola::io {
namespace {

/// What a tensor of its own would have. The format aligns only to the element, and kernels can need more.
constexpr std::size_t kAlignment = 256;

/// Each takes up to three descriptors while it is being read, and a process often has only 1,024.
constexpr std::size_t kMostOpenShards = 16;

using Names = std::set<std::string, std::less<>>;

/// Changes when a file is replaced or written to.
auto stamp_of(const OpenFile& file) {
  struct stat status{};
  fstat(file.descriptor(), &status);
  return std::tuple(file.id(), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

/// A shard whose header has been checked. It is closed until its tensors are read.
struct Source {
  std::filesystem::path path;
  decltype(stamp_of(std::declval<OpenFile>())) stamp;
  std::vector<TensorEntry> tensors;
  std::vector<Range> ranges;
};

/// Keeps the tensors that both the index and the caller want.
Source check_shard(const Shard& shard, const std::optional<Names>& wanted) {
  const OpenFile file(shard.path, O_RDONLY);
  Source source{shard.path, stamp_of(file)};
  Names listed(shard.tensors.begin(), shard.tensors.end());
  for (TensorEntry& tensor : read_header(file).tensors) {
    const bool belongs = shard.tensors.empty() || listed.erase(tensor.name) > 0;
    if (belongs && (!wanted || wanted->contains(tensor.name))) source.tensors.push_back(std::move(tensor));
  }
  if (!listed.empty()) {
    throw ValueError(concat("the index puts \"", *listed.begin(), "\" in ", shard.path, ", which has no such tensor"));
  }
  return source;
}

/// Every header is checked before anything is allocated.
std::vector<Source> check_checkpoint(const std::filesystem::path& path, const SafetensorsOptions& options) {
  const Blocking blocking;
  std::optional<Names> wanted;
  if (options.names) wanted.emplace(options.names->begin(), options.names->end());
  Names missing = wanted.value_or(Names());
  std::vector<Source> sources;
  for (const Shard& shard : find_shards(path)) {
    sources.push_back(check_shard(shard, wanted));
    for (const TensorEntry& tensor : sources.back().tensors) missing.erase(tensor.name);
  }
  if (!missing.empty()) {
    throw ValueError(concat(path, " has no tensor called ", join({missing.begin(), missing.end()}, ", ", 5)));
  }
  return sources;
}

StridedMemoryView make_view(const Buffer& bytes, const TensorEntry& tensor) {
  DType dtype = safetensors_dtype(tensor.dtype);
  Extents shape = tensor.shape;
  if (dtype.bits == 4 && shape.back() % 2 == 0) {
    shape.back() /= 2;
    dtype.lanes = 2;
  } else if (dtype.bits < 8) {
    return {bytes, dtype_of<std::uint8_t>(), {static_cast<std::int64_t>(tensor.size)}};
  }
  return {bytes, dtype, std::move(shape)};
}

/// Allocates for a file's tensors and plans their reads, joining those that stay side by side.
void place(Source& source, const Stream& stream, std::map<std::string, StridedMemoryView>& views) {
  std::size_t total = 0;
  for (const TensorEntry& tensor : source.tensors) total += round_up(tensor.size, kAlignment);
  const Buffer buffer = allocate(total, stream);

  std::vector<Range>& ranges = source.ranges;
  std::size_t start = 0;
  for (const TensorEntry& tensor : source.tensors) {
    const Buffer bytes = buffer.slice(start, tensor.size);
    const std::size_t run = ranges.empty() ? 0 : ranges.back().buffer.size();
    if (!ranges.empty() && run % kAlignment == 0 && ranges.back().offset + run == tensor.offset) {
      ranges.back().buffer = buffer.slice(start - run, run + tensor.size);
    } else {
      ranges.push_back({bytes, tensor.offset});
    }
    views.emplace(tensor.name, make_view(bytes, tensor));
    start += round_up(tensor.size, kAlignment);
  }
}

Plan plan_reads(std::span<const Source> sources, const Tuning& tuning, Backend backend) {
  const Blocking blocking;
  Plan plan(false, tuning);
  for (const Source& source : sources) {
    const auto file = std::make_shared<OpenFile>(source.path, O_RDONLY);
    if (stamp_of(*file) != source.stamp) throw ValueError(concat(source.path, " changed while it was being loaded"));
    choose_backend(*file, backend);
    plan.add(file, source.ranges);
  }
  plan.refuse_capture();
  return plan;
}

}  // namespace

std::map<std::string, StridedMemoryView> load_safetensors(const std::filesystem::path& path,
                                                          const SafetensorsOptions& options) {
  const Tuning tuning(options.file);
  std::vector<Source> sources = check_checkpoint(path, options);
  const Stream stream = (options.device ? *options.device : Device::current()).default_stream();
  std::map<std::string, StridedMemoryView> views;
  std::uint64_t total = 0;
  for (Source& source : sources) {
    place(source, stream, views);
    for (const TensorEntry& tensor : source.tensors) total += tensor.size;
  }

  std::uint64_t loaded = 0;
  const Progress progress = [&](std::uint64_t done, std::uint64_t /*of_these_shards*/) {
    if (options.progress) options.progress(loaded + done, total);
  };
  for (std::size_t first = 0; first < sources.size(); first += kMostOpenShards) {
    const auto shards = std::span(sources).subspan(first, std::min(kMostOpenShards, sources.size() - first));
    loaded += run(plan_reads(shards, tuning, options.file.backend), progress);
  }
  return views;
}

}  // namespace cupola::io
