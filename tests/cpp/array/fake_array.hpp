#pragma once

#include "cupola/array/import.hpp"
#include "cupola/support/error.hpp"

namespace cupola {

/// What another library would hold of an array.
struct OtherLibrary {
  std::optional<CUstream> stream;
  bool forbids_writing = false;
  int writes = 0;
};

class FakeArray final : public ForeignArray {
 public:
  FakeArray(std::shared_ptr<OtherLibrary> library, Buffer memory)
      : library_(std::move(library)), memory_(std::move(memory)) {
    begin = address = memory_.handle();
    end = begin + memory_.size();
    device = memory_.device_id();
    is_freed_in_stream_order = library_->stream.has_value();
  }

  std::optional<CUstream> stream(int /*gpu*/) const override { return library_->stream; }
  std::shared_ptr<const void> storage() const override { return memory_.share(); }
  std::shared_ptr<const ForeignArray> share() const override { return std::make_shared<FakeArray>(*this); }
  void check_write() const override {
    if (library_->forbids_writing) throw ValueError("its library forbids that");
  }
  void note_write() const override { ++library_->writes; }

 private:
  std::shared_ptr<OtherLibrary> library_;
  Buffer memory_;
};

}  // namespace cupola
