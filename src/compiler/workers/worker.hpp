#pragma once

namespace cupola::compiler {

/// The whole of the program cupola-worker, whose standard input is its socket.
[[noreturn]] void run_worker();

}  // namespace cupola::compiler
