// Seeded random sequences of creating, using, sharing and dropping. Each must leave the ledger empty.

#include <fcntl.h>

#include <random>
#include <thread>

#include "cupola/memory/managed.hpp"
#include "cupola/memory/view.hpp"
#include "cupola/memory/virtual_resource.hpp"
#include "cupola/runtime/event_ipc.hpp"
#include "memory/buffer_state.hpp"
#include "memory/memory_test.hpp"

namespace cupola {
namespace {

using LifetimeTest = MemoryTest;
using std::make_shared;

TEST_F(LifetimeTest, APoolIsDestroyedOnlyAfterItsFreesHaveRunAndNobodyWaitsForThat) {
  const Stream other = Device(0).create_stream();
  auto pool = make_shared<DeviceMemoryResource>(Device(0), DeviceMemoryResourceOptions{});
  std::vector buffers{pool->allocate(4, stream), pool->allocate(4, other), pool->allocate(4, stream)};
  pool->close();
  fake_reset();
  fake_set_busy(1);
  buffers.clear();
  EXPECT_THAT(fake_calls(), AllOf(Not(HasSubstr("cuMemPoolDestroy")), Not(HasSubstr("Synchronize"))));
  stream.sync();
  EXPECT_THAT(fake_calls(), HasSubstr("cuMemPoolDestroy"));
}

class Sequence {
 public:
  explicit Sequence(unsigned seed) : random_(seed) {}

  /// With `tolerant`, a step may fail, as one will where the driver is made to.
  void run(int steps, bool tolerant) {
    while (steps-- > 0) {
      try {
        step();
      } catch (const Error& error) {
        EXPECT_TRUE(tolerant) << error.what();
      }
    }
    // The rest goes in random order too.
    while (!streams_.empty() || !resources_.empty() || !buffers_.empty() || !others_.empty()) drop();
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  Device device() { return Device(static_cast<int>(below(2))); }

  template <class T>
  T any(const std::vector<T>& items) {
    return items[below(items.size())];
  }

  template <class T>
  void drop_one(std::vector<T>& items) {
    if (items.empty()) return;
    std::swap(items[below(items.size())], items.back());
    below(8) ? items.pop_back() : std::thread([&] { items.pop_back(); }).join();
  }

  void drop() {
    switch (below(5)) {
      case 0: return drop_one(streams_);
      case 1: return drop_one(resources_);
      case 2: return drop_one(others_);
      default: return drop_one(buffers_);
    }
  }

  std::shared_ptr<MemoryResource> new_resource() {
    switch (below(8)) {
      case 0: return make_shared<LegacyPinnedMemoryResource>();
      case 1: return make_shared<SynchronousMemoryResource>(device());
      case 2: return make_shared<PinnedMemoryResource>(PinnedMemoryResourceOptions{.ipc_enabled = true});
      case 3: return make_shared<ManagedMemoryResource>(ManagedMemoryResourceOptions{});
      case 4: return make_shared<VirtualMemoryResource>(device());
      case 5: return make_shared<DeviceMemoryResource>(device());
      default:
        auto pool = make_shared<DeviceMemoryResource>(device(), DeviceMemoryResourceOptions{.ipc_enabled = true});
        pool->set_peer_accessible_by({device()});
        return pool;
    }
  }

  /// Does whatever only this buffer's kind can.
  void use_specially(const Buffer& buffer, const Stream& stream) {
    MemoryResource* resource = buffer.memory_resource().get();
    if (auto* growing = dynamic_cast<VirtualMemoryResource*>(resource)) {
      buffers_.push_back(growing->modify_allocation(Buffer(buffer.share()), buffer.share()->size + 1).slice(0, 64));
    } else if (auto* pool = dynamic_cast<MemoryPool*>(resource); pool && pool->is_ipc_enabled()) {
      const auto mapped = make_shared<DeviceMemoryResource>(device(), pool->allocation_handle());
      buffers_.push_back(mapped->import_buffer(ipc_descriptor(buffer), stream));
    } else if (buffer.is_managed()) {
      ManagedBuffer(buffer).prefetch(device(), stream);
    } else {
      const Event event = stream.record({.ipc_enabled = true});
      others_.push_back(import_event(ipc_descriptor(event), stream.context()).share());
    }
  }

  void use(const Buffer& buffer, const Stream& stream) {
    switch (below(7)) {
      case 0: return buffers_.push_back(buffer.slice(below(buffer.size())));
      case 1: return buffer.set_deallocation_stream(stream);
      case 2: {
        const auto value = static_cast<std::uint8_t>(random_());
        buffer.fill(value, stream);
        EXPECT_EQ(Span<std::uint8_t>(buffer).to_vector(stream), Bytes(buffer.size(), value));
        return;
      }
      case 3: {
        const StridedMemoryView view(buffer, dtype_of<char>());
        view.order_before(stream.handle());
        return others_.push_back(StridedMemoryView::from_dlpack(view.to_dlpack()).buffer().share());
      }
      default: return use_specially(buffer, stream);
    }
  }

  void step() {
    const std::size_t choice = below(16);
    if (choice == 0 || streams_.empty())
      return streams_.push_back(below(3) ? device().create_stream() : device().default_stream());
    if (choice < 3 || resources_.empty()) return resources_.push_back(new_resource());
    const Stream stream = any(streams_);
    if (choice < 6 || buffers_.empty()) return buffers_.push_back(any(resources_)->allocate(64, stream).slice(0, 64));
    if (choice < 12) return use(any(buffers_), stream);
    if (choice < 15) return drop();
    if (auto* pool = dynamic_cast<MemoryPool*>(resources_.back().get())) pool->close();
    resources_.pop_back();
  }

  std::mt19937 random_;
  std::vector<Stream> streams_;
  std::vector<std::shared_ptr<MemoryResource>> resources_;
  std::vector<Buffer> buffers_;
  std::vector<std::shared_ptr<void>> others_;
};

int open_descriptors() {
  int count = 0;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) count += fcntl(descriptor, F_GETFD) >= 0;
  return count;
}

TEST_F(LifetimeTest, RandomSequencesLeaveNothing) {
  const int descriptors = open_descriptors();
  for (unsigned seed = 0; seed < 60; ++seed) {
    Sequence(seed).run(120, false);
    ASSERT_EQ(ledger(), "stream: 1") << "seed " << seed;
  }
  EXPECT_EQ(open_descriptors(), descriptors);
}

TEST_F(LifetimeTest, NorDoTheyWithAFailureAtEachDriverCallInTurn) {
  const int descriptors = open_descriptors();
  for (unsigned seed = 0; seed < 6; ++seed) {
    int call = 0;
    do {
      fake_reset();
      fake_fail("*", CUDA_ERROR_UNKNOWN, call++);
      Sequence(seed).run(40, true);
      ASSERT_EQ(ledger(), "stream: 1") << "seed " << seed << ", call " << call;
      ASSERT_STREQ(fake_misuse(), "") << "seed " << seed << ", call " << call;
    } while (!fake_failure_pending());
    EXPECT_GT(call, 50);
  }
  fake_reset();
  EXPECT_EQ(open_descriptors(), descriptors);
}

TEST_F(LifetimeTest, ThreadsImportAndDropOneBufferTogether) {
  const auto pool = make_shared<DeviceMemoryResource>(gpu, DeviceMemoryResourceOptions{.ipc_enabled = true});
  const auto mapped = make_shared<DeviceMemoryResource>(gpu, pool->allocation_handle());
  const Buffer original = pool->allocate(2, stream);
  original.fill(5, stream);
  const IPCBufferDescriptor descriptor = ipc_descriptor(original);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 200; ++i) EXPECT_EQ(read(mapped->import_buffer(descriptor, stream)), (Bytes{5, 5}));
    });
  }
}

}  // namespace
}  // namespace cupola
