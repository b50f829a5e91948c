#include "launch/view_parameter.hpp"

#include <algorithm>
#include <cstring>

#include "cupola/array/layout.hpp"
#include "cupola/support/error.hpp"
#include "launch/known_types.hpp"
#include "support/declaration.hpp"
#include "support/strings.hpp"

namespace cupola {
namespace {

using Layout = ViewType::Layout;

constexpr std::array<std::string_view, 3> kLayouts{"layout_right", "layout_left", "layout_stride"};

/// A class of CCCL's, without its namespaces, which change with each release.
struct Instance {
  explicit Instance(std::string_view type) {
    if (!type.starts_with("cuda::")) return;
    const std::size_t open = type.find('<');
    name = type.substr(0, open);
    name.remove_prefix(name.rfind(':') + 1);
    if (open == std::string_view::npos || !type.ends_with('>')) return;
    const std::string list = concat('(', type.substr(open + 1, type.size() - open - 2), ')');
    for (const std::string_view each : parameter_list(list)) arguments.emplace_back(each);
  }

  std::string_view name;
  std::vector<std::string> arguments;
};

bool is_plain_accessor(std::string_view type) {
  const Instance accessor(type);
  if (accessor.name == "default_accessor") return true;
  const bool wraps = has_word("__restrict_accessor __device_accessor __managed_accessor", accessor.name);
  return wraps && accessor.arguments.size() == 1 && is_plain_accessor(accessor.arguments[0]);
}

std::int64_t extent_of(const Argument::Axes& axes, int axis) { return axes.shape ? axes.shape[axis] : axes.count; }

/// Appends numbers of the view's index type.
class IndexWriter {
 public:
  IndexWriter(DType type, std::byte* bytes) : size_(type.size()), at_(bytes) {}

  void add(std::int64_t value) {
    std::memcpy(at_, &value, size_);
    at_ += size_;
  }

 private:
  std::size_t size_;
  std::byte* at_;
};

/// The kernel works an element's offset out in the index type.
void check_offsets(const ViewType& view, const Argument::Axes& axes, const std::int64_t* strides) {
  if (view.index.bits == 64) return;
  const bool is_signed = view.index.kind == DType::signed_int;
  const Int128 most = (Int128{1} << (view.index.bits - is_signed)) - 1;
  Int128 span = 0;
  for (int axis = 0; axis < axes.rank; ++axis) {
    const std::int64_t extent = extent_of(axes, axis);
    if (extent > 1 && strides[axis] < 0 && !is_signed) {
      throw ValueError("has a negative stride, which an unsigned index type cannot hold");
    }
    span += Int128{std::max<std::int64_t>(extent - 1, 0)} * std::abs(strides[axis]);
    if (extent > most || span >= most || axes.count > most) {
      throw OverflowError(concat("is too large for the index type ", view.index, "; use a 64-bit one"));
    }
  }
}

}  // namespace

std::optional<ViewType> parse_view(std::string_view type, std::size_t size) {
  const Instance mdspan(type);
  if (mdspan.name != "mdspan" || mdspan.arguments.size() != 4 || !is_plain_accessor(mdspan.arguments[3])) return {};
  const Instance extents(mdspan.arguments[1]);
  const auto* layout = std::ranges::find(kLayouts, Instance(mdspan.arguments[2]).name);
  const KnownType* index = extents.arguments.empty() ? nullptr : look_up_type(extents.arguments[0]);
  if (layout == kLayouts.end() || !index || !index->type.is_integer() || index->type.bits > 64) return {};

  ViewType view{.element = mdspan.arguments[0], .index = index->type, .layout = Layout(layout - kLayouts.begin())};
  for (const std::string& text : std::span(extents.arguments).subspan(1)) {
    const auto extent = parse_unsigned(text.substr(0, text.find('u')));
    if (!extent) return {};
    view.extents.push_back(static_cast<std::int64_t>(*extent));
  }
  const std::size_t numbers =
      std::ranges::count(view.extents, ViewType::kDynamic) + (view.layout == Layout::stride ? view.extents.size() : 0);
  // With no numbers to hold, CUDA 12 leaves room after the pointer.
  const bool fits =
      numbers == 0 ? size >= sizeof(void*) : size == (sizeof(void*) + numbers * view.index.size() + 7) / 8 * 8;
  return fits && view.extents.size() <= StridedLayout::kMaxDimensions ? std::optional(view) : std::nullopt;
}

std::string describe_view(const ViewType& view) {
  const std::string_view layout = kLayouts.at(static_cast<std::size_t>(view.layout));
  std::vector<std::string> extents{cuda_name_of(view.index)};
  for (const std::int64_t extent : view.extents) extents.push_back(extent == ViewType::kDynamic ? "?" : concat(extent));
  if (view.index != dtype_of<std::int64_t>() || std::ranges::count(extents, "?") != std::ssize(view.extents)) {
    return concat("mdspan<", view.element, ", extents<", join(extents), ">, ", layout, '>');
  }
  return concat("view<", view.element, ", ", view.extents.size(),
                view.layout == Layout::stride ? "" : concat(", ", layout), '>');
}

bool is_column_major(const Argument::Axes& axes) noexcept {
  if (axes.count <= 1) return true;
  std::int64_t expected = 1;
  std::int64_t row_major = axes.count;
  for (int axis = 0; axis < axes.rank; ++axis) {
    const std::int64_t extent = extent_of(axes, axis);
    row_major /= extent;
    if (extent != 1 && (axes.strides ? axes.strides[axis] : row_major) != expected) return false;
    expected *= extent;
  }
  return true;
}

void encode_view(const Parameter& parameter, const Argument& argument, std::byte* bytes) {
  const ViewType& view = *parameter.view;
  const Argument::Axes& axes = argument.axes;
  if (std::cmp_not_equal(axes.rank, view.extents.size())) {
    throw TypeError(concat("must have ", view.extents.size(), view.extents.size() == 1 ? " axis" : " axes", ", and ",
                           axes.describe()));
  }
  if (view.layout == Layout::right ? argument.is_strided : view.layout == Layout::left && !is_column_major(axes)) {
    throw ValueError(concat("must be in ", view.layout == Layout::right ? "C" : "Fortran", " order with no gaps, and ",
                            axes.describe(), "; layout_stride takes any strides"));
  }
  std::array<std::int64_t, StridedLayout::kMaxDimensions> strides;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::int64_t dense = 1;
  for (int axis = axes.rank; axis-- > 0; dense *= extent_of(axes, axis)) {
    const std::int64_t extent = extent_of(axes, axis);
    // Libraries give an axis with one element any stride, and mdspan wants a positive one.
    strides[axis] = extent <= 1 || axes.count == 0 ? 1 : axes.strides ? axes.strides[axis] : dense;
    if (view.extents[axis] != ViewType::kDynamic && view.extents[axis] != extent) {
      throw ValueError(
          concat("must have ", view.extents[axis], " elements along axis ", axis, ", and ", axes.describe()));
    }
    if (strides[axis] == 0 && parameter.access != Parameter::Access::read && !argument.is_unchecked) {
      throw ValueError(concat("is broadcast along axis ", axis, ", so writes to it would overlap; ",
                              "if the kernel only reads it, make the view's elements const"));
    }
  }
  check_offsets(view, axes, strides.data());

  std::memset(bytes, 0, parameter.size);
  std::memcpy(bytes, &argument.address, sizeof argument.address);
  IndexWriter writer(view.index, bytes + sizeof argument.address);
  for (int axis = 0; axis < axes.rank; ++axis) {
    if (view.extents[axis] == ViewType::kDynamic) writer.add(extent_of(axes, axis));
  }
  for (int axis = 0; view.layout == Layout::stride && axis < axes.rank; ++axis) writer.add(strides[axis]);
}

}  // namespace cupola
