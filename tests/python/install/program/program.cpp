#include <cupola/cupola.hpp>
#include <iostream>

namespace {

// As PTX, it needs no compiler.
constexpr const char* kAnswer = R"(.version 7.0
.target sm_80
.address_size 64
.visible .entry answer(.param .u64 out) {
  .reg .b64 %address;
  ld.param.u64 %address, [out];
  st.global.u32 [%address], 42;
  ret;
})";

void run_on_emulator() {
  cupola::emulate();
  const cupola::Device gpu(0);
  const cupola::Stream stream = gpu.create_stream();
  const auto out = cupola::upload(std::vector(1, 0), stream);
  const cupola::Kernel answer(cupola::ObjectCode(cupola::CodeType::ptx, kAnswer), "answer");
  cupola::launch(stream, {.grid = 1, .block = 1}, answer, out);
  std::cout << gpu.name() << ": " << out.to_vector(stream).front() << '\n';
}

}  // namespace

int main(int count, char** /*arguments*/) {
  if (count > 1) {
    run_on_emulator();
    return 0;
  }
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
