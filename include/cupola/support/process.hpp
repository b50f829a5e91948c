#pragma once

namespace cupola::process {

/// Notes that the driver has started. From here on, forks and the start of exit are watched.
void note_cuda_started();

/// Whether that has been noted.
bool cuda_started() noexcept;
/// Notes that the process is ending. Python calls it before it tears its objects down.
void note_exit() noexcept;

/// Whether this process was forked from one that had started CUDA, which makes CUDA unusable here.
bool forked() noexcept;

/// Whether the process is ending.
bool exiting() noexcept;

/// Whether a destructor may call NVIDIA's libraries. In a forked child or at exit it must leave them alone.
inline bool may_release() noexcept { return !forked() && !exiting(); }

}  // namespace cupola::process
