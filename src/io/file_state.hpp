#pragma once

#include "cupola/io/support.hpp"
#include "io/engine/plan.hpp"

namespace cupola::io {

struct FileState {
  struct Pending {
    std::shared_ptr<TransferState> transfer;
    /// Whether the caller has no other way to hear of its failure.
    bool unattended;
  };

  std::shared_ptr<OpenFile> file;
  Tuning tuning;
  int access;
  std::string reason;

  std::mutex mutex;
  /// Where a write without an offset goes.
  std::uint64_t position = 0;
  std::vector<Pending> pending;
};

/// Whether nvidia-fs is loaded or peer-to-peer DMA is configured. It is cheap, and asks nothing of NVIDIA's libraries.
bool may_have_direct_path();

/// Why a file on this kind of file system has no direct path to a GPU, or "". The kind is statfs's number.
std::string why_not_direct(const Support& machine, long file_system);

/// Registers the file with cuFile if that is asked for or is best. Gives the reason for the choice.
std::string choose_backend(OpenFile& file, Backend wanted);

}  // namespace cupola::io
