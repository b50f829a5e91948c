#pragma once

// From what a program loads or links to PTX.

#include <span>
#include <string>
#include <vector>

#include "driver/core/entry.hpp"
#include "program/module.hpp"

namespace cupola::emulator::driver {

/// The PTX of an image. With no `size` the image is trusted to be whole, as a GPU's driver trusts it. It releases the
/// lock.
std::vector<PtxSource> sources_of(const void* image, const std::string& name, std::size_t size = 0);
/// An ELF file that holds nothing but the sources, which `sources_of` gives back.
std::string linked_image(std::span<const PtxSource> sources, int architecture);

std::string read_file(const char* path);

/// The options of a load or a link, for their logs. The rest tune a compiler that is not there.
class JitLogs {
 public:
  JitLogs(unsigned count, CUjit_option* keys, void** values);

  /// Writes the reason of a failure to the log of errors.
  void around(const std::function<void()>& action) const;
  void inform(const std::string& message) const { information_.write(message); }

 private:
  struct Log {
    char* text = nullptr;
    /// It gives the room, and takes the length.
    void** size = nullptr;
    std::size_t room = 0;

    void write(const std::string& message) const;
  };
  Log information_;
  Log errors_;
};

}  // namespace cupola::emulator::driver
