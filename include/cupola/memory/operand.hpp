#pragma once

// What queued work reads and writes, as far as its order and lifetime go. docs/ordering.md has the rule.

#include <optional>
#include <span>

#include "cupola/runtime/capture.hpp"

namespace cupola {

struct BufferState;

/// Memory that another library owns. Cupola's work on it behaves like an operation of that library.
class ForeignArray {
 public:
  virtual ~ForeignArray() = default;

  /// The stream that its library is using now on `gpu`, or nothing where there is none to ask for.
  virtual std::optional<CUstream> stream(int gpu) const = 0;
  /// Keeps the memory alive, whatever becomes of the library's object.
  virtual std::shared_ptr<const void> storage() const = 0;
  /// A copy for use after the present call. It keeps the storage.
  virtual std::shared_ptr<const ForeignArray> share() const = 0;
  /// Whether it was allocated for a graph of its library's, which then keeps the memory and plans its reuse. `capture`
  /// is the number of the capture that asks.
  virtual bool is_graph_memory(unsigned long long /*capture*/) const { return false; }
  /// Throws where the library has moved or freed the storage, which holding it cannot prevent.
  virtual void check_in_place() const {}
  /// Throws ValueError where the library forbids writing it now.
  virtual void check_write() const {}
  /// Tells the library that it has been written.
  virtual void note_write() const {}

  /// The address of its first element.
  CUdeviceptr address = 0;
  /// Its lowest address, and the one past its highest. They are equal where only `address` is known.
  CUdeviceptr begin = 0;
  CUdeviceptr end = 0;
  /// The GPU that holds it, or -1 for host memory.
  int device = -1;
  /// Its library reuses the memory only in the order of `stream`. Otherwise queued work must hold the storage.
  bool is_freed_in_stream_order = false;
  /// With no stream to ask for, it may be in use on the legacy default stream, as the protocols assume.
  bool is_on_legacy_stream = false;
  /// Its library can write it while a function is recorded, and Cupola would not notice.
  bool may_change_unseen = false;

 protected:
  ForeignArray() = default;
  ForeignArray(const ForeignArray&) = default;
  ForeignArray& operator=(const ForeignArray&) = default;
};

/// Something that a piece of work uses. It refers to its sources, and owns nothing.
struct Operand {
  /// Its memory, which is in one of these two or in neither.
  const std::shared_ptr<BufferState>* buffer = nullptr;
  const ForeignArray* array = nullptr;
  /// With `share`, another object to keep alive, such as a texture.
  const void* object = nullptr;
  std::shared_ptr<const void> (*share)(const void* object) = nullptr;
  capture::Use::Role role = capture::Use::Role::other;
  bool is_written = false;
  bool is_read_only = false;

  /// Whether it has anything to order or keep alive.
  explicit operator bool() const noexcept { return buffer || array || object; }

  /// Notes that the work needs `handle`, one of Cupola's value classes.
  template <class T>
  Operand& keep(const T& handle) noexcept {
    object = &handle;
    share = [](const void* owner) -> std::shared_ptr<const void> { return static_cast<const T*>(owner)->share(); };
    return *this;
  }
};

/// The stream of work that names none.
struct ChosenStream {
  StreamRef ref;
  /// What keeps it alive, unless it is another library's.
  std::optional<Stream> owner;
  /// It is a CaptureScope's, which counts as naming it.
  bool is_scoped = false;
};

/// Chooses a stream that is being captured: this thread's CaptureScope, or an operand's or another library's current
/// stream. Otherwise it chooses the stream of the first array of another library, or of the first buffer, or else the
/// default stream of `device` if that is given, or of the operands' GPU.
ChosenStream choose_stream(std::span<const Operand> operands, int device = -1);

}  // namespace cupola
