#pragma once

#include "cupola/io/support.hpp"
#include "io/cursor.hpp"
#include "io/engine/plan.hpp"

namespace cupola::io {

struct FileState {
  ~FileState() { Scheduler::instance().forget(this); }

  std::shared_ptr<OpenFile> file;
  Tuning tuning;
  /// O_RDONLY, O_WRONLY or O_RDWR.
  int access;
  std::string reason;

  Cursor cursor;
  /// Guards the cursor.
  std::mutex mutex;
};

/// Whether nvidia-fs is loaded or peer-to-peer DMA is configured. It is cheap, and asks nothing of NVIDIA's libraries.
bool may_have_direct_path();

/// Why a file on this kind of file system has no direct path to a GPU, or "". The kind is statfs's number.
std::string why_not_direct(const Support& machine, long file_system);

/// Registers the file with cuFile if that is asked for or is best. Gives the reason for the choice.
std::string choose_backend(OpenFile& file, Backend wanted);

}  // namespace cupola::io
