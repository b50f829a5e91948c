// A library that takes a while to load. It writes a byte to a descriptor when it begins.

#include <unistd.h>

#include <cstdlib>
#include <string>

namespace {

int version = 0;

[[gnu::constructor]] void load() {
  const char* descriptor = std::getenv("SLOW_LIBRARY_FD");
  if (descriptor && write(std::stoi(descriptor), "", 1) == 1) usleep(200'000);
  version = 13000;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int cuDriverGetVersion(int* result) {
  *result = version;
  return 0;
}
