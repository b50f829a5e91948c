#pragma once

// What the files of the fake driver's memory share. Every address is real host memory.

#include <functional>
#include <set>

#include "fake_driver/fake.hpp"

namespace fake {

constexpr std::size_t kDeviceBytes = std::size_t{80} << 30;

struct Allocation : Object {
  ~Allocation() override {
    if (release) release();
  }

  CUdeviceptr base = 0;
  std::size_t size = 0;
  /// -1 for host memory.
  int device = -1;
  bool managed = false;
  CUcontext context = nullptr;
  CUmemoryPool pool = nullptr;
  /// Where it is in a shared pool's file.
  std::size_t file_offset = 0;
  std::function<void()> release;
  void* ledger_entry = nullptr;

  bool read_mostly = false;
  CUmemLocation preferred{};
  CUmemLocation prefetched{};
  std::set<int> accessed_by;
};

/// Enters `size` bytes at `base` in the ledger; with no `base`, new ones. Fails when the device is full.
Allocation& add_allocation(std::size_t size, int device, void* base = nullptr, const char* kind = "allocation");
/// Notes a misuse unless an allocation starts there.
void remove_allocation(CUdeviceptr base);
/// The allocation that holds an address, or null.
Allocation* find_allocation(CUdeviceptr address);

}  // namespace fake
