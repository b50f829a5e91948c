#include "cupola/io/safetensors.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <fstream>
#include <set>

#include "cupola/array/import.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "io/file_state.hpp"
#include "io/safetensors_format.hpp"
#include "memory/submission.hpp"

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

/// Allocates for a file's tensors and plans their reads, joining those that stay side by side.
void place(Source& source, const Stream& stream, Tensors& views) {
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
    auto [dtype, shape] = array_type(tensor);
    views.emplace(tensor.name, StridedMemoryView(bytes, dtype, std::move(shape)));
    start += round_up(tensor.size, kAlignment);
  }
}

/// An array that is not in C order, with the host memory that it is read into first.
struct Staged {
  StridedMemoryView array;
  std::vector<std::byte> bytes;
};

Buffer destination_of(const std::string& name, const StridedMemoryView& array, std::vector<Staged>& staged) try {
  check_write({.buffer = &array.buffer().share(), .is_written = true, .is_read_only = array.readonly()});
  if (!array.layout().is_unique()) throw ValueError("its elements overlap one another");
  if (array.layout().is_contiguous_c()) return bytes_of(array);
  staged.push_back({array, std::vector<std::byte>(array.size() * array.layout().itemsize())});
  return Buffer::borrow_host(staged.back().bytes);
} catch (const ValueError& error) {
  throw ValueError(concat("nothing was loaded, because of tensor \"", name, "\": ", error.what()));
}

/// A tensor with the file that it is in.
using Stored = std::pair<const Source*, const TensorEntry*>;

bool have_same_bytes(const Stored& one, const Stored& other) {
  static constexpr std::uint64_t kChunk = 1 << 20;
  const Blocking blocking;
  const auto read = [](const Stored& tensor, std::uint64_t at) {
    std::string bytes(std::min(kChunk, tensor.second->size - at), '\0');
    std::ifstream file(tensor.first->path, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(tensor.second->offset + at)).read(bytes.data(), std::ssize(bytes));
    return bytes;
  };
  for (std::uint64_t at = 0; at < one.second->size; at += kChunk) {
    if (read(one, at) != read(other, at)) return false;
  }
  return true;
}

/// Plans reads into the caller's arrays. It throws before any of them has changed.
Tensors place_into(std::span<Source> sources, const SafetensorsOptions& options, std::vector<Staged>& staged) {
  if (options.device) throw ValueError("give `device`, for new arrays, or `into`, which have their own; not both");
  Tensors filled;
  std::vector<std::string> faults;
  // Tied weights are the same memory.
  std::map<std::tuple<CUdeviceptr, Extents, Extents, std::size_t>, Stored> memories;
  const auto memory_of = [](const StridedMemoryView& array) {
    return std::tuple(array.ptr(), array.shape(), array.strides(), array.layout().itemsize());
  };
  for (Source& source : sources) {
    for (const TensorEntry& tensor : source.tensors) {
      const auto found = options.into->find(tensor.name);
      if (found == options.into->end()) {
        faults.push_back(concat("\"", tensor.name, "\" is only in the checkpoint"));
        continue;
      }
      const StridedMemoryView& array = filled.insert(*found).first->second;
      check_byte_order(array.dtype());
      const auto [dtype, shape] = array_type(tensor);
      if (array.dtype() != dtype || array.shape() != shape) {
        faults.push_back(concat("\"", tensor.name, "\" is ", dtype, StridedLayout::describe(shape), " there and ",
                                array.dtype(), StridedLayout::describe(array.shape()), " here"));
        continue;
      }
      const auto [first, is_new] = memories.try_emplace(memory_of(array), &source, &tensor);
      if (is_new) {
        source.ranges.push_back({destination_of(tensor.name, array, staged), tensor.offset});
      } else if (!have_same_bytes(first->second, {&source, &tensor})) {
        faults.push_back(concat("\"", tensor.name, "\" and \"", first->second.second->name,
                                "\" differ there and are one array here"));
      }
    }
  }
  for (const auto& [name, array] : *options.into) {
    const bool is_tied = array.size() > 0 && memories.contains(memory_of(array));
    if (!options.names && !filled.contains(name) && !is_tied) faults.push_back(concat("\"", name, "\" is not in it"));
  }
  if (faults.empty()) return filled;
  throw ValueError(concat("nothing was loaded, because the checkpoint does not fit `into`: ", join(faults, "; ", 8)));
}

Tensors place_on_gpu(std::span<Source> sources, const std::optional<Device>& device) {
  const Stream stream = (device ? *device : Device::current()).default_stream();
  Tensors views;
  for (Source& source : sources) place(source, stream, views);
  return views;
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

Tensors load_safetensors(const std::filesystem::path& path, const SafetensorsOptions& options) {
  const Tuning tuning(options.file);
  std::vector<Source> sources = check_checkpoint(path, options);
  std::vector<Staged> staged;
  Tensors views = options.into ? place_into(sources, options, staged) : place_on_gpu(sources, options.device);
  std::uint64_t total = 0;
  for (const Source& source : sources) {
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
  for (const auto& [array, bytes] : staged) array.copy_from_host(bytes);
  return views;
}

}  // namespace cupola::io
