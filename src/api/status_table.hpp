#pragma once

#include <span>
#include <string_view>

#include "cupola/api/status.hpp"

namespace cupola::api {

struct StatusRow {
  int code;
  const char* name;
  const char* meaning;
};

/// The row for `code`, or a text that gives the number after `prefix`.
StatusText look_up_status(std::span<const StatusRow> table, int code, std::string_view prefix);

/// "<name>: <detail>", or "<name>: <call>: <meaning>" where there is no detail.
std::string status_message(const StatusText& text, const char* call, std::string_view detail);

}  // namespace cupola::api

#define CUPOLA_STATUS(code, meaning) {code, #code, meaning}
