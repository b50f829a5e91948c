#include "compiler/cache/entry.hpp"

#include "compiler/cache/digest.hpp"
#include "compiler/cache/record.hpp"

namespace cupola::compiler {
namespace {

constexpr std::string_view kMagic = "cupola1\n";

template <class Map>
void write_map(RecordWriter& writer, const Map& map) {
  writer.number(map.size());
  for (const auto& [key, value] : map) writer.text(key).text(value);
}

template <class Map>
void read_map(RecordReader& reader, Map& map) {
  for (auto count = reader.number(); count > 0; --count) {
    std::string key = reader.text();
    map.emplace_hint(map.end(), std::move(key), reader.text());
  }
}

}  // namespace

std::string encode_entry(const Entry& entry) {
  RecordWriter writer;
  writer.text(entry.key).number(entry.dependencies.states.size());
  for (const auto& [folder, names] : entry.dependencies.states) write_map(writer.text(folder), names);
  const CodeInfo& info = entry.code.info();
  write_map(writer.text(info.name).text(info.log), info.symbol_mapping);
  writer.number(info.kernel_types.size());
  for (const auto& [symbol, types] : info.kernel_types) writer.text(symbol).text(types.declaration).texts(types.ptx);
  writer.text(to_string(entry.code.type())).text(entry.code.code());
  return std::string(kMagic) + sha256(writer.bytes()) + writer.bytes();
}

Entry decode_fields(std::string_view fields) {
  RecordReader reader(fields);
  std::string key = reader.text();
  Dependencies dependencies;
  for (auto count = reader.number(); count > 0; --count) read_map(reader, dependencies.states[reader.text()]);
  CodeInfo info;
  info.name = reader.text();
  info.log = reader.text();
  read_map(reader, info.symbol_mapping);
  for (auto count = reader.number(); count > 0; --count) {
    KernelTypes& types = info.kernel_types[reader.text()];
    types = {reader.text(), reader.texts()};
  }
  const CodeType type = parse_code_type(reader.text());
  return {std::move(key), std::move(dependencies), ObjectCode(type, reader.text(), std::move(info))};
}

std::optional<Entry> decode_entry(std::string_view bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() < kMagic.size() + kDigestSize) return std::nullopt;
  const std::string_view fields = bytes.substr(kMagic.size() + kDigestSize);
  if (sha256(fields) != bytes.substr(kMagic.size(), kDigestSize)) return std::nullopt;
  try {
    return decode_fields(fields);
  } catch (const ValueError&) {
    return std::nullopt;
  }
}

}  // namespace cupola::compiler
