#include "compiler/workers/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "support/interrupt.hpp"

namespace cupola::compiler {
namespace {

constexpr int kMomentMilliseconds = 20;

/// `call(offset)` moves some of `size` bytes without waiting.
template <class Call>
bool transfer(int socket, short event, std::size_t size, Call call) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = call(done);
    if (count > 0) {
      done += count;
      continue;
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) return false;
    const bool hears = hears_interrupts();
    if (hears) check_interrupt();
    pollfd watched{socket, event};
    ::poll(&watched, 1, hears ? kMomentMilliseconds : -1);
  }
  return true;
}

bool send_bytes(int socket, const void* data, std::size_t size) {
  return transfer(socket, POLLOUT, size, [&](std::size_t done) {
    return ::send(socket, static_cast<const char*>(data) + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

bool receive_bytes(int socket, void* data, std::size_t size) {
  return transfer(socket, POLLIN, size, [&](std::size_t done) {
    return ::recv(socket, static_cast<char*>(data) + done, size - done, MSG_DONTWAIT);
  });
}

}  // namespace

// The size comes again at the end, so that a message which was cut off is not completed by the next.
bool send_message(int socket, std::string_view message) {
  const std::uint64_t size = message.size();
  return send_bytes(socket, &size, sizeof size) && send_bytes(socket, message.data(), size) &&
         send_bytes(socket, &size, sizeof size);
}

std::optional<std::string> receive_message(int socket) {
  std::uint64_t size = 0;
  if (!receive_bytes(socket, &size, sizeof size)) return std::nullopt;
  std::string message(size, '\0');
  if (!receive_bytes(socket, message.data(), size) || !receive_bytes(socket, &size, sizeof size)) return std::nullopt;
  if (size != message.size()) return std::nullopt;
  return message;
}

}  // namespace cupola::compiler
