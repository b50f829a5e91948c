#include "compiler/cache/entry.hpp"

#include "compiler/cache/digest.hpp"
#include "compiler/cache/record.hpp"

namespace cupola::compiler {
namespace {

std::string magic(int version) { return concat("cupola", version, "\n"); }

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

void write_types(RecordWriter& writer, const KernelTypes& types) {
  writer.text(types.declaration).texts(types.ptx).number(types.uses.size());
  for (const ParameterUse& use : types.uses)
    writer.number(static_cast<int>(use.role)).number(static_cast<int>(use.store));
  writer.number(types.members.size());
  for (const std::vector<StructMember>& members : types.members) {
    writer.number(members.size());
    for (const auto& [offset, type] : members) writer.number(offset).number(type.kind).number(type.bits);
  }
}

KernelTypes read_types(RecordReader& reader, int version) {
  KernelTypes types{reader.text(), reader.texts()};
  if (version < 2) return types;
  for (auto count = reader.number(); count > 0; --count) {
    types.uses.push_back(
        {static_cast<ParameterUse::Role>(reader.number()), static_cast<ParameterUse::Store>(reader.number())});
  }
  for (auto lists = reader.number(); lists > 0; --lists) {
    std::vector<StructMember>& members = types.members.emplace_back();
    for (auto count = reader.number(); count > 0; --count) {
      members.push_back(
          {reader.number(), {static_cast<DType::Kind>(reader.number()), static_cast<std::uint8_t>(reader.number())}});
    }
  }
  return types;
}

}  // namespace

std::string encode_entry(const Entry& entry) {
  RecordWriter writer;
  writer.text(entry.key).number(entry.dependencies.states.size());
  for (const auto& [folder, names] : entry.dependencies.states) write_map(writer.text(folder), names);
  const CodeInfo& info = entry.code.info();
  write_map(writer.text(info.name).text(info.log), info.symbol_mapping);
  writer.number(info.kernel_types.size());
  for (const auto& [symbol, types] : info.kernel_types) write_types(writer.text(symbol), types);
  writer.text(to_string(entry.code.type())).text(entry.code.code());
  return magic(kEntryVersion) + sha256(writer.bytes()) + writer.bytes();
}

Entry decode_fields(std::string_view fields, int version) {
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
    types = read_types(reader, version);
  }
  const CodeType type = parse_code_type(reader.text());
  return {std::move(key), std::move(dependencies), ObjectCode(type, reader.text(), std::move(info)), version};
}

std::optional<Entry> decode_entry(std::string_view bytes) {
  int version = kEntryVersion;
  while (version > 0 && !bytes.starts_with(magic(version))) --version;
  const std::size_t start = magic(version).size();
  if (version == 0 || bytes.size() < start + kDigestSize) return std::nullopt;
  const std::string_view fields = bytes.substr(start + kDigestSize);
  if (sha256(fields) != bytes.substr(start, kDigestSize)) return std::nullopt;
  try {
    return decode_fields(fields, version);
  } catch (const ValueError&) {
    return std::nullopt;
  }
}

}  // namespace cupola::compiler
