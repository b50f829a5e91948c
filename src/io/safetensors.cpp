#include "cupola/io/safetensors.hpp"

#include <fcntl.h>

#include <set>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "io/file_state.hpp"
#include "io/safetensors_format.hpp"

namespace cupola::io {
namespace {

/// What a tensor of its own would have. The format aligns only to the element, and kernels can need more.
constexpr std::size_t kAlignment = 256;

using Names = std::set<std::string, std::less<>>;

struct Source {
  std::shared_ptr<OpenFile> file;
  std::vector<TensorEntry> tensors;
};

/// Opens a shard and keeps the tensors that both the index and the caller want.
Source open_shard(const Shard& shard, const std::optional<Names>& wanted, Backend backend) {
  Source source{std::make_shared<OpenFile>(shard.path, O_RDONLY), {}};
  Names listed(shard.tensors.begin(), shard.tensors.end());
  for (TensorEntry& tensor : read_header(*source.file).tensors) {
    const bool belongs = shard.tensors.empty() || listed.erase(tensor.name) > 0;
    if (belongs && (!wanted || wanted->contains(tensor.name))) source.tensors.push_back(std::move(tensor));
  }
  if (!listed.empty()) {
    throw ValueError(concat("the index puts \"", *listed.begin(), "\" in ", shard.path, ", which has no such tensor"));
  }
  choose_backend(*source.file, backend);
  return source;
}

/// Every header is checked before anything is allocated.
std::vector<Source> open_checkpoint(const std::filesystem::path& path, const SafetensorsOptions& options) {
  const Blocking blocking;
  std::optional<Names> wanted;
  if (options.names) wanted.emplace(options.names->begin(), options.names->end());
  Names missing = wanted.value_or(Names());
  std::vector<Source> sources;
  for (const Shard& shard : find_shards(path)) {
    sources.push_back(open_shard(shard, wanted, options.file.backend));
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
void place(const Source& source, const Stream& stream, Plan& plan, std::map<std::string, StridedMemoryView>& views) {
  std::size_t total = 0;
  for (const TensorEntry& tensor : source.tensors) total += round_up(tensor.size, kAlignment);
  const Buffer buffer = allocate(total, stream);

  std::vector<Range> ranges;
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
  plan.add(source.file, ranges);
}

}  // namespace

std::map<std::string, StridedMemoryView> load_safetensors(const std::filesystem::path& path,
                                                          const SafetensorsOptions& options) {
  Plan plan(false, Tuning(options.file));
  const std::vector<Source> sources = open_checkpoint(path, options);
  const Stream stream = (options.device ? *options.device : Device::current()).default_stream();
  std::map<std::string, StridedMemoryView> views;
  for (const Source& source : sources) place(source, stream, plan, views);
  if (plan.files.empty()) return views;
  plan.refuse_capture();
  run(std::move(plan), options.progress);
  return views;
}

}  // namespace cupola::io
