#include "api/status_table.hpp"

#include "cupola/support/text.hpp"

namespace cupola::api {

StatusText look_up_status(std::span<const StatusRow> table, int code, std::string_view prefix) {
  for (const StatusRow& row : table) {
    if (row.code == code) return {row.name, row.meaning};
  }
  return {concat(prefix, code), "this status is newer than this release of Cupola"};
}

std::string status_message(const StatusText& text, const char* call, std::string_view detail) {
  if (!detail.empty()) return concat(text.name, ": ", detail);
  return *call ? concat(text.name, ": ", call, ": ", text.meaning) : concat(text.name, ": ", text.meaning);
}

}  // namespace cupola::api
