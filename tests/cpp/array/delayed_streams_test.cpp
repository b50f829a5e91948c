// The rule of order and lifetime, by its results. Streams are delayed on purpose, and the emulator reports any two uses
// that nothing orders, or one after a free. Programs make only the waits that docs/ordering.md leaves to their callers.

#include <cuda.h>

#include <random>
#include <set>

#include "array/fake_array.hpp"
#include "cupola/cupola.hpp"
#include "cupola/graph/builder.hpp"
#include "cupola/memory/pool.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "memory/memory_test.hpp"

namespace cupola {
namespace {

constexpr std::int64_t kShape[] = {1};
constexpr int kLong = 30;

class DelayedStreams : public MemoryTest {
 protected:
  DelayedStreams() { fake_set_live(1); }
  ~DelayedStreams() override {
    EXPECT_EQ(finish_emulated_work(), "");
    clear_emulator_fault();
    fake_set_live(0);
    gpu.sync();
  }

  static void delay(const Stream& where, int milliseconds = kLong) { fake_delay_stream(where.handle(), milliseconds); }

  /// Work that Cupola does not see, as another library's is.
  static void put(CUdeviceptr address, unsigned value, const Stream& where) {
    EXPECT_EQ(cuMemsetD32Async(address, value, 1, where.handle()), CUDA_SUCCESS);
  }
  static unsigned take(CUdeviceptr address, const Stream& where) {
    unsigned value = 0;
    EXPECT_EQ(cuMemcpyDtoHAsync(&value, address, sizeof value, where.handle()), CUDA_SUCCESS);
    return value;
  }

  /// Its library fills it on `theirs`, and frees it there as soon as the last owner has gone.
  StridedMemoryView foreign(unsigned value) const {
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAllocAsync(&address, sizeof value, theirs.handle()), CUDA_SUCCESS);
    put(address, value, theirs);
    const std::shared_ptr<void> owner(nullptr,
                                      [address, home = theirs](void*) { cuMemFreeAsync(address, home.handle()); });
    const ArrayInfo info{.address = address,
                         .dtype = dtype_of<unsigned>(),
                         .element_bits = 32,
                         .shape = kShape,
                         .place = ArrayInfo::gpu,
                         .device = 0};
    const auto storage = Buffer::borrow(address, sizeof value, std::make_shared<std::shared_ptr<void>>(owner));
    return view_of(import_array(info), std::make_shared<FakeArray>(library, storage));
  }

  static Buffer own(unsigned value, const Stream& home) {
    Buffer buffer = allocate(sizeof value, home);
    Span<unsigned>(buffer).fill(value, home);
    return buffer;
  }

  const Stream other = gpu.create_stream();
  const Stream theirs = gpu.create_stream();
  const std::shared_ptr<OtherLibrary> library = std::make_shared<OtherLibrary>(theirs.handle());
  const Kernel mix = kernel(gpu, "__global__ void mix(const unsigned* a, unsigned* b) { *b = 3 * *b + *a; }", "mix");
};

TEST_F(DelayedStreams, WhatIsLeftToTheCallerIsReportedWhenLeftOut) {
  const Buffer a = own(1, stream);
  const Buffer b = own(0, stream);
  delay(stream);
  launch(stream, {}, mix, a, b);
  launch(other, {}, mix, a, b);
  EXPECT_ERROR(gpu.sync(), CudaError, "with nothing to order them");
  clear_emulator_fault();
}

TEST_F(DelayedStreams, WorkWithNoStreamFollowsEachHomeAndEachHomeFollowsIt) {
  delay(stream);
  const Buffer a = own(5, stream);
  const StridedMemoryView b = foreign(1);
  launch({}, mix, a, b);
  delay(theirs);
  launch({}, mix, b, a);
  EXPECT_EQ(take(a.handle(), stream), 23);
  EXPECT_EQ(take(b.buffer().handle(), theirs), 8);
}

TEST_F(DelayedStreams, ATemporaryOfAnotherLibrarysOutlivesWorkOnANamedStream) {
  const Buffer b = own(1, stream);
  delay(stream);
  launch(stream, {}, mix, foreign(4), b);
  EXPECT_EQ(take(b.handle(), stream), 7);
}

TEST_F(DelayedStreams, ABufferIsNotFreedUnderAnotherStream) {
  const Buffer b = own(1, other);
  std::optional<Buffer> a = own(4, stream);
  other.wait(stream);
  delay(other);
  launch(other, {}, mix, *a, b);
  a.reset();
  stream.sync();
  EXPECT_EQ(take(b.handle(), other), 7);
}

TEST_F(DelayedStreams, ExportedMemoryIsReadyForItsConsumerAndOutlivesItsWork) {
  const StridedMemoryView copy = foreign(0);
  delay(stream);
  std::optional<Buffer> a = own(4, stream);
  a->export_to(theirs.handle());
  delay(theirs);
  EXPECT_EQ(cuMemcpyDtoDAsync(copy.buffer().handle(), a->handle(), 4, theirs.handle()), CUDA_SUCCESS);
  a.reset();
  EXPECT_EQ(take(copy.buffer().handle(), theirs), 4);
}

TEST_F(DelayedStreams, HostMemoryIsFinishedWithOrHeld) {
  const Buffer b = own(0, stream);
  const Buffer pinned = std::make_shared<LegacyPinnedMemoryResource>()->allocate(4, stream);
  delay(stream);
  b.copy_from(std::vector{6U}, stream);
  pinned.copy_from(b, stream);
  EXPECT_EQ(pinned.host_bytes()[0], std::byte{6});
}

TEST_F(DelayedStreams, AGraphHoldsItsOperandsUntilItsLaunchIsOver) {
  const Buffer b = own(1, stream);
  {
    const GraphDefinition definition(gpu);
    definition.add(node::launch({}, mix, foreign(4), b));
    delay(stream);
    Graph(definition).launch(stream);
  }
  release_queued();
  EXPECT_EQ(take(b.handle(), stream), 7);
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): each run seeds it
class RandomPrograms : public DelayedStreams {
 protected:
  struct Array {
    StridedMemoryView view;
    std::optional<Buffer> buffer;
    unsigned expected;
    std::size_t home;
    /// For a Buffer, what a named stream must be made to wait for. Otherwise, what its home must.
    std::set<std::size_t> pending;
  };
  using ArrayPtr = std::shared_ptr<Array>;
  static constexpr std::size_t kTheirs = 3;

  void run(unsigned seed) {
    random_.seed(seed);
    for (int step = 0; step < 40; ++step) {
      const std::size_t choice = below(10);
      if (choice < 2) delay(streams_[below(4)], 1);
      if (choice == 2) drop();
      if (choice == 3) check(*pick());
      if (choice > 3) work(choice - 4);
    }
    for (const ArrayPtr& array : std::exchange(arrays_, {})) check(*array);
    gpu.sync();
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }

  ArrayPtr pick() {
    if (arrays_.empty() || below(5) == 0) {
      const auto value = static_cast<unsigned>(below(1000));
      const std::size_t home = below(4);
      const auto buffer = home == kTheirs ? std::nullopt : std::optional(own(value, streams_[home]));
      const auto view = buffer ? StridedMemoryView(*buffer, dtype_of<unsigned>()) : foreign(value);
      arrays_.push_back(std::make_shared<Array>(Array{view, buffer, value, home, {home}}));
    }
    ArrayPtr array = arrays_[below(arrays_.size())];
    if (!array->buffer) wait_for_pending(*array, kTheirs);
    return array;
  }

  void wait_for_pending(Array& array, std::size_t waiter) {
    for (const std::size_t earlier : std::exchange(array.pending, {})) {
      if (earlier != waiter) streams_[waiter].wait(streams_[earlier]);
    }
  }

  /// What the caller does on naming a stream, or on naming none.
  void prepare(Array& array, std::optional<std::size_t> named) {
    if (array.buffer && named) wait_for_pending(array, *named);
    array.pending.insert(named.value_or(array.home));
  }

  void work(std::size_t kind) {
    const ArrayPtr a = pick();
    const ArrayPtr b = pick();
    if (a == b) return;
    const auto named = kind % 2 || kind == 4 ? std::optional(below(3)) : std::nullopt;
    prepare(*a, named);
    prepare(*b, named);
    const auto where = named ? std::optional(streams_[*named]) : std::nullopt;
    if (kind < 2) where ? launch(*where, {}, mix, a->view, b->view) : launch({}, mix, a->view, b->view);
    if (kind == 2 || kind == 3) where ? b->view.copy_from(a->view, *where) : void(b->view.copy_from(a->view));
    if (kind == 4) b->view.buffer().fill(7, *where);
    if (kind == 5) {
      const GraphDefinition definition(gpu);
      definition.add(node::launch({}, mix, a->view, b->view));
      Graph(definition).launch(*where);
    }
    b->expected = kind == 4 ? 0x07070707 : kind == 2 || kind == 3 ? a->expected : 3 * b->expected + a->expected;
  }

  void drop() {
    if (!arrays_.empty()) arrays_.erase(arrays_.begin() + static_cast<std::ptrdiff_t>(below(arrays_.size())));
  }

  void check(Array& array) {
    wait_for_pending(array, array.home);
    array.pending = {array.home};
    EXPECT_EQ(take(array.view.buffer().handle(), streams_[array.home]), array.expected);
  }

  std::mt19937 random_;
  const std::vector<Stream> streams_{stream, other, gpu.create_stream(), theirs};
  std::vector<ArrayPtr> arrays_;
};

TEST_F(RandomPrograms, GiveTheSerialResultWithNoReport) {
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    run(seed);
  }
}

}  // namespace
}  // namespace cupola
