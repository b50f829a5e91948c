// Counts the bytes of a file on the GPU, and checks the counts on the CPU. Usage: histogram [FILE]

#include <algorithm>
#include <array>
#include <cupola/cupola.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  const std::filesystem::path program = std::filesystem::canonical("/proc/self/exe");
  const std::string text = cupola::read_file(argc > 1 ? argv[1] : program);

  const cupola::Device gpu(0);
  const cupola::Stream stream = gpu.create_stream();
  const cupola::Kernel histogram = cupola::kernel_from_file(gpu, program.parent_path() / "histogram.cu", "histogram");

  std::array<unsigned long long, 256> counts{};
  const cupola::Buffer bytes = cupola::allocate(text.size(), stream);
  const cupola::Buffer totals = cupola::allocate(sizeof counts, stream);
  bytes.copy_from(text, stream);
  totals.fill(0, stream);
  cupola::launch(stream, {.grid = text.size() / 4096 + 1, .block = 256}, histogram, bytes, bytes.size(), totals);
  totals.copy_to(counts, stream);

  std::array<unsigned long long, 256> expected{};
  for (const unsigned char byte : text) ++expected[byte];
  const auto* commonest = std::ranges::max_element(counts);
  std::cout << "Byte " << commonest - counts.data() << " is the commonest: " << *commonest << " of " << text.size()
            << (counts == expected ? ". The CPU agrees.\n" : ". The CPU disagrees!\n");
  return counts == expected ? 0 : 1;
} catch (const cupola::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
