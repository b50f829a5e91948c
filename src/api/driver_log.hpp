#pragma once

// From CUDA 12.9 the driver logs why it refused a call.

#include <string>
#include <string_view>

namespace cupola::api {

/// What the driver has just logged about this thread's failure of `call`, or "".
std::string driver_log_of(int status, std::string_view call);

/// The same from the log's text, whose lines are "[time][thread][CUDA][E] message".
std::string find_in_driver_log(std::string_view log, std::string_view thread, int status, std::string_view call);

}  // namespace cupola::api
