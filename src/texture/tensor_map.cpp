#include "cupola/memory/tensor_map.hpp"

#include <algorithm>
#include <array>

#include "api/driver_textures.hpp"
#include "api/explained.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/support/text.hpp"
#include "texture/tensor_map_quirks.hpp"

namespace cupola {

struct TensorMapDescriptor::State {
  CUtensorMap map;
  Buffer memory;
  bool is_read_only;
  Device device;
  std::size_t alignment;
  /// The bytes from the first element to the end of the last.
  std::uint64_t reach;
  std::string description;
  /// Cleared from the second word each time that the driver has written the map.
  std::uint64_t misencoded = 0;
};

namespace {

struct TypeRow {
  const char* name;
  std::int64_t size;
};

constexpr TypeRow kTypes[] = {{"uint8", 1},       {"uint16", 2},   {"uint32", 4},      {"int32", 4},   {"uint64", 8},
                              {"int64", 8},       {"float16", 2},  {"float32", 4},     {"float64", 8}, {"bfloat16", 2},
                              {"float32_ftz", 4}, {"tfloat32", 4}, {"tfloat32_ftz", 4}};

const TypeRow& row_of(TensorMapDataType type) { return kTypes[static_cast<int>(type)]; }

std::string times(const Extents& extents) {
  std::vector<std::string> parts;
  parts.reserve(extents.size());
  for (const std::int64_t extent : extents) parts.push_back(concat(extent));
  return join(parts, " x ");
}

void check_range(const std::string& name, std::int64_t value, std::int64_t lowest, std::int64_t highest) {
  if (value < lowest || value > highest) {
    api::throw_explained(ValueError(concat(name, " must be in [", lowest, ", ", highest, "], not ", value)));
  }
}

/// A list of the user's, checked, with the innermost axis first as the driver wants it.
template <class T>
std::array<T, 5> inner_first(const char* name, const Extents& values, std::size_t count, std::int64_t lowest,
                             std::int64_t highest) {
  if (values.size() != count) throw ValueError(concat(name, " must have ", count, " elements, not ", values.size()));
  std::array<T, 5> result{};
  for (std::size_t i = 0; i < count; ++i) {
    check_range(concat(name, "[", i, "]"), values[i], lowest, highest);
    result[count - 1 - i] = static_cast<T>(values[i]);
  }
  return result;
}

void check_address(const StridedMemoryView& view, std::size_t alignment) {
  check_byte_order(view.dtype());
  if (!view.is_device_accessible()) throw ValueError("a tensor map needs device-accessible memory, and this is not");
  if (view.ptr() % alignment) {
    throw ValueError(
        concat("a tensor map's address must be ", alignment, "-byte aligned, and ", hex(view.ptr()), " is not"));
  }
}

/// The GPU that alone holds the memory, if one does.
std::optional<Device> home_of(const StridedMemoryView& view) {
  const MemoryKind kind = view.buffer().kind();
  return kind.device < 0 || kind.managed || kind.host_accessible ? std::nullopt : std::optional(Device(kind.device));
}

std::uint64_t reach_of(const StridedMemoryView& view) {
  const StridedLayout& layout = view.layout();
  return view.size() ? (layout.offset_bounds().second - layout.slice_offset() + 1) * layout.itemsize() : 0;
}

/// What the three kinds of map share, checked and in the driver's form.
struct Tensor {
  Tensor(const StridedMemoryView& view, const TensorMapOptions& options, int least_rank)
      : view(view),
        options(options),
        type(options.data_type ? *options.data_type : tensor_map_data_type(view.dtype())),
        rank(view.layout().ndim()),
        alignment(options.interleave == TensorMapInterleave::bytes_32 ? 32 : 16),
        shape(view.shape()) {
    if (options.interleave != TensorMapInterleave::none) least_rank = 3;
    if (std::cmp_less(rank, least_rank) || rank > 5) {
      throw ValueError(concat("this tensor map needs a rank between ", least_rank, " and 5, not ", rank));
    }
    check_address(view, alignment);
    divide_innermost_axis();
    dims = inner_first<cuuint64_t>("shape", shape, rank, 1, std::int64_t{1} << 32);
    take_strides();
    const Extents& given = options.element_strides;
    steps = inner_first<cuuint32_t>("element_strides", given.empty() ? Extents(rank, 1) : given, rank, 1, 8);
    if (alignment == 32 && options.swizzle != TensorMapSwizzle::bytes_32) {
      api::throw_explained(ValueError("an interleave of 32 bytes needs a swizzle of 32 bytes"));
    }
    if (options.oob_fill == TensorMapOobFill::nan && type < TensorMapDataType::float16) {
      api::throw_explained(
          ValueError(concat("oob_fill with NaN needs a floating-point type, not ", row_of(type).name)));
    }
  }

  void divide_innermost_axis() {
    if (view.size() && shape.back() > 1 && view.strides().back() != 1) {
      throw ValueError(concat("a tensor map's innermost axis must be contiguous, and this one has a stride of ",
                              view.strides().back(), " elements"));
    }
    const std::int64_t bytes = shape.back() * static_cast<std::int64_t>(view.layout().itemsize());
    if (bytes % row_of(type).size) {
      throw ValueError(concat("an innermost axis of ", bytes, " bytes does not divide into ", row_of(type).name));
    }
    shape.back() = bytes / row_of(type).size;
  }

  void take_strides() {
    const Extents bytes = view.layout().strides_in_bytes();
    std::int64_t inner = shape.back() * row_of(type).size;
    for (unsigned i = 0; i + 1 < rank; ++i) {
      const unsigned axis = rank - 2 - i;
      // An axis of one element is never stepped along, and array libraries give it any stride.
      const std::int64_t stride = shape[axis] == 1 ? (inner + 31) / 32 * 32 : bytes[axis];
      if (stride < 0 || stride >= std::int64_t{1} << 40 || stride % static_cast<std::int64_t>(alignment)) {
        api::throw_explained(
            ValueError(concat("the stride of axis ", axis, " is ", stride, " bytes, and must be a multiple of ",
                              alignment, " from 0 to 2**40; pad the rows")));
      }
      strides[i] = stride;
      inner = std::max(inner, stride * shape[axis]);
    }
  }

  /// A row of a tile, of `count` elements, must fit the swizzle.
  void check_row(const char* name, std::int64_t count) const {
    if (options.interleave != TensorMapInterleave::none || options.swizzle == TensorMapSwizzle::none) return;
    const std::int64_t span = 16 << static_cast<int>(options.swizzle);
    if (const std::int64_t bytes = count * row_of(type).size; bytes > span) {
      api::throw_explained(ValueError(
          concat(name, " spans ", bytes, " bytes, and a swizzle of ", span, " bytes allows no more than that")));
    }
  }

  void check_windows(const Im2col& windows) const {
    check_range("channels_per_pixel", windows.channels_per_pixel, 1, 256);
    check_row("channels_per_pixel", windows.channels_per_pixel);
    // The corners are those of the last spatial axes.
    for (std::size_t i = 0; i < windows.lower_corner.size(); ++i) {
      const std::size_t axis = rank - 1 - windows.lower_corner.size() + i;
      if (options.interleave == TensorMapInterleave::none &&
          shape[axis] + windows.upper_corner[i] <= windows.lower_corner[i]) {
        api::throw_explained(
            ValueError(concat("the pixel box's corners leave nothing of axis ", axis, ", of ", shape[axis])));
      }
    }
  }

  /// `call` gets the arguments that every kind starts with.
  template <class Call>
  std::shared_ptr<TensorMapDescriptor::State> encode(const api::Symbol& symbol, int least_major, const char* kind,
                                                     const std::string& tile, Call call) const {
    const Device device = home_of(view).value_or(Device::current());
    const std::string description = concat(kind, ", ", times(shape), " ", row_of(type).name, ", ", tile);
    auto state = std::make_shared<TensorMapDescriptor::State>(
        TensorMapDescriptor::State{{}, view.buffer(), view.readonly(), device, alignment, reach_of(view), description});
    const ContextScope scope(device.context());
    const CUresult status = call(&state->map, static_cast<CUtensorMapDataType>(type), rank,
                                 reinterpret_cast<void*>(view.ptr()), dims.data(), strides.data());
    const Version capability = device.compute_capability();
    state->misencoded =
        misencoded_bits({api::driver_version(), capability.major, static_cast<std::uint64_t>(row_of(type).size),
                         std::span(dims).first(rank), strides});
    state->map.opaque[1] &= ~state->misencoded;
    if (status == CUDA_SUCCESS) return state;
    api::throw_status(status, symbol.name(),
                      capability.major < least_major ? concat("this tensor map needs compute capability ", least_major,
                                                              ".0, and GPU ", device.id(), " has ", capability)
                                                     : concat("the driver refuses the tensor map (", description,
                                                              "); does a tile fit in shared memory?"));
  }

  auto interleave() const { return static_cast<CUtensorMapInterleave>(options.interleave); }
  auto swizzle() const { return static_cast<CUtensorMapSwizzle>(options.swizzle); }
  auto promotion() const { return static_cast<CUtensorMapL2promotion>(options.l2_promotion); }
  auto fill() const { return static_cast<CUtensorMapFloatOOBfill>(options.oob_fill); }

  const StridedMemoryView& view;
  const TensorMapOptions& options;
  TensorMapDataType type;
  unsigned rank;
  std::size_t alignment;
  /// In elements of `type`.
  Extents shape;
  std::array<cuuint64_t, 5> dims{}, strides{};
  std::array<cuuint32_t, 5> steps{};
};

std::string column_text(const Im2col& windows) {
  return concat(windows.pixels_per_column, " pixels of ", windows.channels_per_pixel, " channels");
}

}  // namespace

TensorMapDataType tensor_map_data_type(DType type) {
  check_byte_order(type);
  for (const TypeRow& row : kTypes) {
    if (type.string() == row.name) return static_cast<TensorMapDataType>(&row - kTypes);
  }
  if (type.is_known() && type.bits * type.lanes == 8) return TensorMapDataType::uint8;
  if (type == dtype_of<std::int16_t>()) return TensorMapDataType::uint16;
  throw ValueError(concat("unsupported dtype for a tensor map: ", type.string(), "; give a data_type to read it as"));
}

TensorMapDescriptor TensorMapDescriptor::tiled(const StridedMemoryView& view, const Extents& box_dim,
                                               const TensorMapOptions& options) {
  const Tensor t(view, options, 1);
  const auto box = inner_first<cuuint32_t>("box_dim", box_dim, t.rank, 1, 256);
  if (const std::int64_t bytes = box[0] * row_of(t.type).size;
      options.interleave == TensorMapInterleave::none && bytes % 16) {
    api::throw_explained(
        ValueError(concat("box_dim[", t.rank - 1, "] spans ", bytes, " bytes, and must span a multiple of 16")));
  }
  t.check_row("the box's innermost axis", box[0]);
  const auto& function = api::cuTensorMapEncodeTiled;
  return TensorMapDescriptor(t.encode(function, 9, "tiled", "box " + times(box_dim), [&](auto... first) {
    return function.unchecked(first..., box.data(), t.steps.data(), t.interleave(), t.swizzle(), t.promotion(),
                              t.fill());
  }));
}

TensorMapDescriptor TensorMapDescriptor::im2col(const StridedMemoryView& view, const Im2col& windows,
                                                const TensorMapOptions& options) {
  const Tensor t(view, options, 3);
  // The offsets of all the spatial axes share 16 bits.
  const std::int64_t limit = std::int64_t{1} << (16 / (t.rank - 2) - 1);
  const auto lower = inner_first<int>("pixel_box_lower_corner", windows.lower_corner, t.rank - 2, -limit, limit - 1);
  const auto upper = inner_first<int>("pixel_box_upper_corner", windows.upper_corner, t.rank - 2, -limit, limit - 1);
  t.check_windows(windows);
  check_range("pixels_per_column", windows.pixels_per_column, 1, 1024);
  const auto& function = api::cuTensorMapEncodeIm2col;
  return TensorMapDescriptor(t.encode(function, 9, "im2col", column_text(windows), [&](auto... first) {
    return function.unchecked(first..., lower.data(), upper.data(), windows.channels_per_pixel,
                              windows.pixels_per_column, t.steps.data(), t.interleave(), t.swizzle(), t.promotion(),
                              t.fill());
  }));
}

TensorMapDescriptor TensorMapDescriptor::im2col_wide(const StridedMemoryView& view, const Im2col& windows, bool w128,
                                                     const TensorMapOptions& options) {
  const Tensor t(view, options, 3);
  const int lower = inner_first<int>("pixel_box_lower_corner", windows.lower_corner, 1, -32768, 32767)[0];
  const int upper = inner_first<int>("pixel_box_upper_corner", windows.upper_corner, 1, -32768, 32767)[0];
  t.check_windows(windows);
  check_range("pixels_per_column", windows.pixels_per_column, w128 ? 0 : 1, 1024);
  if (options.swizzle < TensorMapSwizzle::bytes_64)
    api::throw_explained(ValueError("a wide im2col map needs a swizzle of 64 or 128 bytes"));
  const auto mode = w128 ? CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128 : CU_TENSOR_MAP_IM2COL_WIDE_MODE_W;
  const auto& function = api::cuTensorMapEncodeIm2colWide;
  return TensorMapDescriptor(t.encode(function, 10, "im2col_wide", column_text(windows), [&](auto... first) {
    return function.unchecked(first..., lower, upper, windows.channels_per_pixel, windows.pixels_per_column,
                              t.steps.data(), t.interleave(), mode, t.swizzle(), t.promotion(), t.fill());
  }));
}

void TensorMapDescriptor::replace_address(const StridedMemoryView& view) {
  auto state = std::make_shared<State>(*state_);
  check_address(view, state->alignment);
  if (const Device home = home_of(view).value_or(state->device); home != state->device) {
    throw ValueError(
        concat("the tensor map is for GPU ", state->device.id(), ", and this tensor is on GPU ", home.id()));
  }
  if (reach_of(view) < state->reach) {
    throw ValueError(concat("the tensor map covers ", state->reach, " bytes, and this tensor only ", reach_of(view)));
  }
  const ContextScope scope(state->device.context());
  api::cuTensorMapReplaceAddress(&state->map, reinterpret_cast<void*>(view.ptr()));
  state->map.opaque[1] &= ~state->misencoded;
  state->memory = view.buffer();
  state->is_read_only = view.readonly();
  // The old tensor goes last: freeing it can block.
  const auto old = std::exchange(state_, std::move(state));
}

Device TensorMapDescriptor::device() const noexcept { return state_->device; }

Operand TensorMapDescriptor::operand() const {
  return {.buffer = &state_->memory.share(), .is_read_only = state_->is_read_only};
}

const CUtensorMap& TensorMapDescriptor::handle() const noexcept { return state_->map; }

const std::string& TensorMapDescriptor::string() const noexcept { return state_->description; }

}  // namespace cupola
