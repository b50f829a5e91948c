#include <endian.h>
#include <fcntl.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "io/json.hpp"
#include "io/safetensors_format.hpp"

namespace cupola::io {
namespace {

constexpr std::size_t kPrefix = sizeof(std::uint64_t);
constexpr std::size_t kMostDimensions = 32;

using Row = std::pair<std::string_view, DType>;
constexpr Row kTypes[] = {
    {"BOOL", {DType::boolean, 8}},           {"U8", {DType::unsigned_int, 8}},
    {"U16", {DType::unsigned_int, 16}},      {"U32", {DType::unsigned_int, 32}},
    {"U64", {DType::unsigned_int, 64}},      {"I8", {DType::signed_int, 8}},
    {"I16", {DType::signed_int, 16}},        {"I32", {DType::signed_int, 32}},
    {"I64", {DType::signed_int, 64}},        {"F16", {DType::floating, 16}},
    {"F32", {DType::floating, 32}},          {"F64", {DType::floating, 64}},
    {"BF16", {DType::bfloat, 16}},           {"C64", {DType::complex, 64}},
    {"F8_E4M3", {DType::float8_e4m3fn, 8}},  {"F8_E4M3FNUZ", {DType::float8_e4m3fnuz, 8}},
    {"F8_E5M2", {DType::float8_e5m2, 8}},    {"F8_E5M2FNUZ", {DType::float8_e5m2fnuz, 8}},
    {"F8_E8M0", {DType::float8_e8m0fnu, 8}}, {"F6_E2M3", {DType::float6_e2m3fn, 6}},
    {"F6_E3M2", {DType::float6_e3m2fn, 6}},  {"F4", {DType::float4_e2m1fn, 4}},
};

/// What people have in place of a safetensors file.
std::string guess_content(std::string_view start) {
  if (start.starts_with("version ")) return "; it looks like a Git LFS pointer, so run: git lfs pull";
  if (start.starts_with("PK\3\4") || start.starts_with("\x80\2")) return "; it looks like a file from torch.save";
  if (start.starts_with("GGUF")) return "; it looks like a GGUF file";
  if (start.starts_with("<!") || start.starts_with("<html")) return "; it looks like a web page";
  return {};
}

class HeaderReader {
 public:
  explicit HeaderReader(const OpenFile& file) : file_(file), size_(file.size()) {}

  SafetensorsHeader read() {
    const Json root = Json::parse(read_text(), concat("the header of ", file_.path()));
    if (root.kind != Json::object) refuse(concat("its header is ", root.describe(), ", not an object"));
    SafetensorsHeader header;
    std::set<std::string_view> names;
    for (const Json& item : root.items) {
      if (!names.insert(item.key).second) refuse(concat("it names \"", item.key, "\" twice"));
      if (item.key == "__metadata__") {
        header.metadata = read_metadata(item);
      } else {
        header.tensors.push_back(read_entry(item));
      }
    }
    std::ranges::sort(header.tensors, {}, [](const TensorEntry& t) { return std::tie(t.offset, t.size, t.name); });
    check_tiling(header.tensors);
    return header;
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    throw ValueError(concat(file_.path(), " is not a valid safetensors file: ", problem));
  }

  std::string read_text() {
    if (size_ < kPrefix) refuse(concat("it is cut off after ", size_, " bytes, before the length of its header"));
    std::uint64_t length = 0;
    file_.read(reinterpret_cast<std::byte*>(&length), kPrefix, 0);
    const std::string hint = guess_content({reinterpret_cast<const char*>(&length), kPrefix});
    length = le64toh(length);
    if (length > SafetensorsHeader::kLargest) {
      refuse(concat("its header claims ", length, " bytes, above the limit of ", SafetensorsHeader::kLargest, hint));
    }
    if (length > size_ - kPrefix) {
      refuse(concat("it is cut off after ", size_, " bytes, inside a header of ", length, hint));
    }
    data_start_ = kPrefix + length;
    std::string text(length, '\0');
    file_.read(reinterpret_cast<std::byte*>(text.data()), length, kPrefix);
    return text;
  }

  std::map<std::string, std::string> read_metadata(const Json& item) const {
    const auto is_text = [](const Json& value) { return value.kind == Json::string; };
    if ((item.kind != Json::object && item.kind != Json::null) || !std::ranges::all_of(item.items, is_text)) {
      refuse("its __metadata__ is not an object of strings");
    }
    std::map<std::string, std::string> metadata;
    for (const Json& value : item.items) metadata[value.key] = value.text;
    return metadata;
  }

  std::vector<std::int64_t> read_numbers(const Json& item, const char* field) const {
    const Json* list = item.member(field);
    if (!list || list->kind != Json::array) refuse(concat("tensor \"", item.key, "\" has no list called ", field));
    std::vector<std::int64_t> numbers;
    for (const Json& value : list->items) {
      const std::uint64_t number = value.to_unsigned().value_or(UINT64_MAX);
      if (number > INT64_MAX) {
        refuse(concat("tensor \"", item.key, "\" has ", value.describe(), " in its ", field,
                      ", which takes whole numbers from 0 to 2**63 - 1"));
      }
      numbers.push_back(static_cast<std::int64_t>(number));
    }
    return numbers;
  }

  TensorEntry read_entry(const Json& item) const {
    const auto fault = [&](const std::string& problem) { refuse(concat("tensor \"", item.key, "\" ", problem)); };
    const Json* type = item.member("dtype");
    if (!type) fault("has no dtype");
    const DType dtype = safetensors_dtype(type->text);
    if (!dtype.is_known()) fault(concat("has the unknown dtype ", type->describe()));

    const std::vector<std::int64_t> shape = read_numbers(item, "shape");
    if (shape.size() > kMostDimensions) fault(concat("has ", shape.size(), " dimensions, above ", kMostDimensions));
    // The other extents of an empty tensor make its strides, so they must fit as well.
    std::int64_t bits = dtype.bits;
    for (const std::int64_t extent : shape) {
      if (__builtin_mul_overflow(bits, std::max<std::int64_t>(extent, 1), &bits)) fault("has a shape that overflows");
    }
    if (std::ranges::count(shape, 0) > 0) bits = 0;
    if (bits % 8 != 0) fault(concat("has ", bits, " bits, which do not fill whole bytes"));

    const std::vector<std::int64_t> range = read_numbers(item, "data_offsets");
    if (range.size() != 2 || range[0] > range[1]) fault("needs a start and a later end as its data_offsets");
    if (range[1] - range[0] != bits / 8) {
      fault(concat("has ", range[1] - range[0], " bytes, where its shape and dtype need ", bits / 8));
    }
    if (std::cmp_greater(range[1], size_ - data_start_)) {
      fault(concat("overruns the file: it ends at offset ", data_start_ + range[1], " of ", size_,
                   ", so the file may be cut off"));
    }
    return {item.key, type->text, shape, data_start_ + range[0], static_cast<std::uint64_t>(bits / 8)};
  }

  /// The format allows no byte that is not a tensor's, so that a file cannot be two things at once.
  void check_tiling(const std::vector<TensorEntry>& tensors) const {
    std::uint64_t end = data_start_;
    const TensorEntry* previous = nullptr;
    for (const TensorEntry& tensor : tensors) {
      if (previous && tensor.offset < end) {
        refuse(concat("tensors \"", previous->name, "\" and \"", tensor.name, "\" overlap"));
      }
      if (tensor.offset > end) {
        refuse(concat(tensor.offset - end, " bytes before tensor \"", tensor.name, "\" belong to no tensor"));
      }
      end += tensor.size;
      previous = &tensor;
    }
    if (end < size_) refuse(concat("its last ", size_ - end, " bytes belong to no tensor"));
  }

  const OpenFile& file_;
  std::uint64_t size_;
  std::uint64_t data_start_ = 0;
};

}  // namespace

DType safetensors_dtype(std::string_view name) {
  const auto* row = std::ranges::find(kTypes, name, &Row::first);
  return row == std::end(kTypes) ? DType{} : row->second;
}

std::pair<DType, Extents> array_type(const TensorEntry& tensor) {
  DType dtype = safetensors_dtype(tensor.dtype);
  Extents shape = tensor.shape;
  if (dtype.bits == 4 && shape.back() % 2 == 0) {
    shape.back() /= 2;
    dtype.lanes = 2;
  } else if (dtype.bits < 8) {
    return {dtype_of<std::uint8_t>(), {static_cast<std::int64_t>(tensor.size)}};
  }
  return {dtype, std::move(shape)};
}

TensorEntry entry_for(const std::string& name, const StridedMemoryView& array) {
  DType dtype = array.dtype();
  check_byte_order(dtype);
  Extents shape = array.shape();
  if (dtype.bits == 4 && dtype.lanes == 2 && !shape.empty()) {
    shape.back() *= 2;
    dtype.lanes = 1;
  }
  const auto* row = std::ranges::find(kTypes, dtype, &Row::second);
  if (row == std::end(kTypes)) throw TypeError(concat("tensor \"", name, "\" is ", dtype, ", which safetensors lacks"));
  if (shape.size() > kMostDimensions) {
    throw ValueError(concat("tensor \"", name, "\" has ", shape.size(), " dimensions, above ", kMostDimensions));
  }
  return {name, std::string(row->first), std::move(shape), 0, array.size() * array.layout().itemsize()};
}

SafetensorsHeader read_header(const OpenFile& file) { return HeaderReader(file).read(); }

SafetensorsHeader SafetensorsHeader::read(const std::filesystem::path& path) {
  const Blocking blocking;
  return read_header(OpenFile(path, O_RDONLY));
}

}  // namespace cupola::io
