#include "compiler/cache/digest.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>

namespace cupola::compiler {
namespace {

using HashState = std::array<std::uint32_t, 8>;

constexpr std::size_t kBlock = 64;
constexpr HashState kInitial = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
constexpr std::uint32_t kRounds[] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

void compress(HashState& state, const char* block) {
  using std::rotr;
  std::uint32_t w[64];
  std::memcpy(w, block, kBlock);
  for (int i = 0; i < 16; ++i) w[i] = __builtin_bswap32(w[i]);
  for (int i = 16; i < 64; ++i) {
    w[i] = w[i - 16] + (rotr(w[i - 15], 7) ^ rotr(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7] +
           (rotr(w[i - 2], 17) ^ rotr(w[i - 2], 19) ^ w[i - 2] >> 10);
  }
  auto [a, b, c, d, e, f, g, h] = state;
#pragma GCC unroll 8
  for (int i = 0; i < 64; ++i) {
    const std::uint32_t first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + (g ^ (e & (f ^ g))) + kRounds[i] + w[i];
    const std::uint32_t second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) | (c & (a | b)));
    h = g;
    g = f;
    f = e;
    e = d + first;
    d = c;
    c = b;
    b = a;
    a = first + second;
  }
  const HashState sums{a, b, c, d, e, f, g, h};
  for (std::size_t i = 0; i < state.size(); ++i) state[i] += sums[i];
}

}  // namespace

std::string sha256(std::string_view bytes) {
  HashState state = kInitial;
  const std::uint64_t bits = __builtin_bswap64(bytes.size() * 8);
  for (; bytes.size() >= kBlock; bytes.remove_prefix(kBlock)) compress(state, &bytes.front());
  std::string tail = std::string(bytes) + '\x80';
  tail.resize(tail.size() + sizeof(bits) > kBlock ? 2 * kBlock : kBlock);
  std::memcpy(&tail[tail.size() - sizeof(bits)], &bits, sizeof(bits));
  for (std::size_t at = 0; at < tail.size(); at += kBlock) compress(state, &tail[at]);
  for (std::uint32_t& word : state) word = __builtin_bswap32(word);
  return {reinterpret_cast<const char*>(state.data()), sizeof(state)};
}

std::string with_checksum(std::string_view fields) { return sha256(fields).append(fields); }

std::optional<std::string_view> verified_fields(std::string_view bytes) {
  if (bytes.size() < kDigestSize || !bytes.starts_with(sha256(bytes.substr(kDigestSize)))) return std::nullopt;
  return bytes.substr(kDigestSize);
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

std::string from_hex(std::string_view text) {
  std::string bytes;
  unsigned char byte = 0;
  for (const char* at = text.begin(); text.end() - at >= 2 && std::from_chars(at, at + 2, byte, 16).ptr == at + 2;
       at += 2) {
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace cupola::compiler
