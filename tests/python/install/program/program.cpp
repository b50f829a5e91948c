#include <cupola/cupola.hpp>
#include <iostream>

int main() {
  const cupola::Stream stream = cupola::Device(0).create_stream();
  const cupola::Buffer buffer = cupola::allocate(3, stream);
  std::string text(3, '?');
  buffer.copy_from(std::string("abc"), stream);
  buffer.copy_to(text, stream);
  try {
    buffer.slice(4);
  } catch (const cupola::ValueError&) {
    std::cout << "Cupola " << cupola::version() << ": " << text << '\n';
  }
}
