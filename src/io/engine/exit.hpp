#pragma once

namespace cupola::io {

/// Makes `exit` finish the writes under way, and stop the reads.
void finish_transfers_at_exit(bool uses_cuda);

/// Counts the failed writes that no caller has heard of. While there are any, the process does not exit with 0.
void count_unreported_failures(int change) noexcept;

}  // namespace cupola::io
