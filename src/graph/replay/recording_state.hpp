#pragma once

#include <list>
#include <mutex>

#include "cupola/graph/recorder.hpp"
#include "graph/replay/executable.hpp"

namespace cupola {
namespace replay {

/// What a recording knows of a slot.
struct SlotUse {
  ArrayOrigin::Kind kind;
  /// Among those of its kind.
  std::size_t index;
  /// What it was when it was recorded.
  Value value{};
  bool is_used = false;
  bool is_written = false;
  bool is_copied_from = false;
  /// The bits of the value that must stay as they were: all for a number that was read, and the low ones of an address.
  Value fixed_bits{};
  /// The bytes of a foreign allocation.
  std::size_t size = 0;
};

struct Allocation {
  std::shared_ptr<MemoryResource> resource;
  std::size_t size;
  Stream stream;
};

/// Something that every call uses, with what keeps it alive.
struct Outside {
  std::shared_ptr<BufferState> buffer;
  std::shared_ptr<const ForeignArray> array;
  std::shared_ptr<const void> object;
  capture::Use::Role role;
  bool is_written;
};

/// A copy between an argument and a global, which other arguments could make overlap.
struct CopyWithOutside {
  Address moving;
  std::size_t size;
  AddressRange fixed;
};

/// The value of an argument in its slot.
Value value_of(const Argument& argument);

}  // namespace replay

struct Recording::State {
  std::vector<replay::SlotUse> slots;
  std::vector<replay::Allocation> allocations;
  std::vector<replay::Outside> outside;
  std::vector<replay::CopyWithOutside> copies_with_outside;

  /// Where the steps run. -1 if there are none.
  int device = -1;
  bool is_repeatable = true;
  bool prints = false;
  bool has_unnamed_stream = false;
  std::vector<Stream> named_streams;
  /// Other libraries' current streams, on the GPU beside them. The function may have asked for one, and named it.
  capture::LibraryStreams library_streams;
  int library_device = 0;

  /// Guards the members below.
  std::mutex mutex;
  std::vector<replay::Step> steps;
  /// The one that was used last comes first.
  std::list<replay::Executable> executables;
};

namespace replay {

/// Whether no library has made another stream current. One that starts meanwhile starts on the default stream.
bool has_same_library_streams(const Recording::State& state);

}  // namespace replay
}  // namespace cupola
