#pragma once

// Messages between a program and one of its workers, over a socket that only the two hold.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cupola::compiler {

/// The first field of a worker's answer.
enum class Answer : std::uint8_t {
  /// A ToolResult follows.
  result,
  /// An Error's text, library and code follow.
  error,
  /// The process that ran the tool has ended, with the wait status that follows.
  ended,
};

/// Both hear Ctrl-C, and give false or nothing once the other end has gone.
bool send_message(int socket, std::string_view message);
std::optional<std::string> receive_message(int socket);

}  // namespace cupola::compiler
