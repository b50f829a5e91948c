#pragma once

#include <cuda.h>

#include <vector>

#include "cupola/array/span.hpp"
#include "cupola/memory/copy.hpp"
#include "cupola/memory/ipc.hpp"
#include "cupola/support/text.hpp"
#include "testing.hpp"

namespace cupola {

class MemoryTest : public FakeDriverTest {
 protected:
  template <class T = std::uint8_t>
  std::vector<T> read(const Buffer& buffer) const {
    return Span<T>(buffer).to_vector(stream);
  }
  Buffer holding(const std::vector<std::uint8_t>& bytes) const { return upload(bytes, stream).buffer(); }

  static std::string calls() { return fake_calls(); }
  static std::string ledger() { return fake_ledger(); }
  static std::string name(const Stream& stream) { return hex(stream.id()); }

  const Device gpu{0};
  const Stream stream = gpu.create_stream();
};

using Bytes = std::vector<std::uint8_t>;

}  // namespace cupola
