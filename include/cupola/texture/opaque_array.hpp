#pragma once

#include <vector>

#include "cupola/array/dtype.hpp"
#include "cupola/memory/buffer.hpp"

namespace cupola {

struct ContextObject;

/// The type of one channel of a texel. They have the driver's numbers.
enum class ArrayFormat { uint8 = 1, uint16, uint32, int8 = 8, int16, int32, float16 = 0x10, float32 = 0x20 };

/// The bytes of a texel. Throws unless it has 1, 2 or 4 channels.
std::size_t texel_bytes(ArrayFormat format, int num_channels);
/// Throws TypeError where an array's elements contradict a channel's. Bytes and unsigned integers stand for any bits.
void check_texels(DType elements, ArrayFormat format);

/// The size and the texels of an OpaqueArray or a MipmappedArray.
struct ArrayOptions {
  /// Width, then height and depth if it has them: the reverse of a C array's extents.
  std::vector<std::size_t> shape;
  ArrayFormat format = ArrayFormat::float32;
  int num_channels = 1;
  /// Lets kernels write it, through a SurfaceObject.
  bool is_surface_load_store = false;
};

/// Texels in the layout that the GPU samples fastest. It has no address: kernels reach it through a TextureObject or a
/// SurfaceObject, and the host by copying.
class OpaqueArray : public Handle<OpaqueArray, const ContextObject> {
 public:
  static constexpr const char* kName = "OpaqueArray";

  /// Allocates at once, and leaves the texels unset.
  OpaqueArray(const Device& device, const ArrayOptions& options);
  /// Borrows an array made elsewhere; `owner` is kept until the last copy goes.
  static OpaqueArray borrow(CUarray handle, const Device& device, std::shared_ptr<const void> owner = {});

  /// Queues a copy of every texel from a buffer that has the rows packed. The buffer may be larger.
  void copy_from(const Buffer& source, const Stream& stream) const;
  /// Queues a copy of every texel into a buffer, with the rows packed. The buffer may be larger.
  void copy_to(const Buffer& target, const Stream& stream) const;

  /// Copies from the bytes of an array of `elements`, which `check_texels` must accept. A copy with host memory is done
  /// when it returns.
  void copy_from_array(const Buffer& source, DType elements, const Stream& stream) const;
  /// Likewise, to such an array.
  void copy_to_array(const Buffer& target, DType elements, const Stream& stream) const;

  /// Copies from the program's own memory, and returns when it is done. To be captured into a graph it needs the
  /// memory's `owner`, for the graph to keep.
  template <HostRange Range>
  void copy_from(const Range& source, const Stream& stream, const std::shared_ptr<void>& owner = {}) const {
    copy_host(true, std::as_bytes(std::span(source)), stream, owner);
  }
  /// Likewise, to the program's own memory.
  template <HostRange Range>
  void copy_to(Range&& target, const Stream& stream, const std::shared_ptr<void>& owner = {}) const {
    copy_host(false, std::as_writable_bytes(std::span(target)), stream, owner);
  }

  /// What it was made with or, if it is borrowed, what the driver says of it.
  const ArrayOptions& options() const noexcept { return options_; }
  /// The size of one texel, with all its channels.
  std::size_t element_bytes() const { return texel_bytes(options_.format, options_.num_channels); }
  /// What a copy moves: every texel, with the rows packed. The array itself may take more.
  std::size_t size_bytes() const;
  /// The GPU that holds it.
  Device device() const noexcept { return device_; }
  /// For the driver's own calls. Null once closed.
  CUarray handle() const noexcept { return raw<CUarray>(); }

 private:
  OpaqueArray(const std::shared_ptr<const ContextObject>& state, ArrayOptions options);
  void copy_host(bool inward, std::span<const std::byte> bytes, const Stream& stream,
                 const std::shared_ptr<void>& owner) const;

  ArrayOptions options_;
  Device device_;
};

/// An image at several sizes, each half the one before.
class MipmappedArray : public Handle<MipmappedArray, const ContextObject> {
 public:
  static constexpr const char* kName = "MipmappedArray";

  /// `options` describes level 0. Levels that would be smaller than one texel are left out.
  MipmappedArray(const Device& device, const ArrayOptions& options, unsigned num_levels);

  /// One level, which keeps them all alive.
  OpaqueArray level(unsigned index) const;

  /// Those of level 0.
  const ArrayOptions& options() const noexcept { return options_; }
  /// How many levels it has, which may be fewer than were asked for.
  unsigned num_levels() const noexcept { return num_levels_; }
  /// The GPU that holds it.
  Device device() const noexcept { return device_; }
  /// For the driver's own calls. Null once closed.
  CUmipmappedArray handle() const noexcept { return raw<CUmipmappedArray>(); }

 private:
  MipmappedArray(const std::shared_ptr<const ContextObject>& state, ArrayOptions options, unsigned num_levels);

  ArrayOptions options_;
  unsigned num_levels_;
  Device device_;
};

}  // namespace cupola
