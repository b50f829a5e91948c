#include <endian.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cupola/array/import.hpp"
#include "cupola/support/text.hpp"
#include "io/safetensors_format.hpp"
#include "support/replacement.hpp"

namespace cupola::io {
namespace {

constexpr const char* kMetadata = "__metadata__";

/// With its length in front, and padded so that the tensors are aligned.
std::string header_of(std::span<const TensorEntry> entries, const std::map<std::string, std::string>& metadata) try {
  nlohmann::json root = nlohmann::json::object();
  if (!metadata.empty()) root[kMetadata] = metadata;
  for (const auto& [name, dtype, shape, offset, size] : entries) {
    root[name] = {{"dtype", dtype}, {"shape", shape}, {"data_offsets", {offset, offset + size}}};
  }
  std::string text = root.dump();
  text.resize(round_up(text.size(), sizeof(std::uint64_t)), ' ');
  if (text.size() > SafetensorsHeader::kLargest) {
    throw ValueError(concat("the header would take ", text.size(), " bytes, above the format's limit of ",
                            SafetensorsHeader::kLargest));
  }
  const std::uint64_t length = htole64(text.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
} catch (const nlohmann::json::type_error&) {
  throw ValueError("the names of tensors and their metadata must be in UTF-8");
}

/// An array in another order goes through host memory, which `staged` holds.
Buffer in_c_order(const StridedMemoryView& array, std::vector<std::vector<std::byte>>& staged) {
  if (array.layout().is_contiguous_c()) return bytes_of(array);
  array.copy_to_host(staged.emplace_back(array.size() * array.layout().itemsize()));
  return Buffer::borrow_host(staged.back());
}

}  // namespace

void save_safetensors(const std::filesystem::path& path, const Tensors& tensors, const SaveOptions& options) {
  if (tensors.contains(kMetadata)) throw ValueError(concat("a tensor cannot be called ", kMetadata));
  std::vector<TensorEntry> entries;
  for (const auto& [name, array] : tensors) entries.push_back(entry_for(name, array));
  // The format allows no gaps, so only the widest types first leave each tensor aligned.
  std::ranges::sort(entries, {},
                    [](const TensorEntry& each) { return std::pair(-safetensors_dtype(each.dtype).bits, each.name); });
  std::uint64_t end = 0;
  for (TensorEntry& entry : entries) entry.offset = std::exchange(end, end + entry.size);

  const std::string header = header_of(entries, options.metadata);
  std::vector<std::vector<std::byte>> staged;
  std::vector<Range> ranges{{Buffer::borrow_host(std::as_bytes(std::span(header))), 0}};
  for (const TensorEntry& entry : entries) {
    ranges.push_back({in_c_order(tensors.at(entry.name), staged), header.size() + entry.offset});
  }
  Replacement replacement(path);
  File file(replacement.path(), "r+", options.file);
  file.write_batch(ranges, {.progress = options.progress});
  file.close();
  replacement.commit();
}

}  // namespace cupola::io
