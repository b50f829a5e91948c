#include "compiler/cache/entry.hpp"

#include "compiler/cache/digest.hpp"
#include "compiler/cache/record.hpp"
#include "compiler/image/signatures.hpp"

namespace cupola::compiler {
namespace {

std::string magic(int version) { return concat("cupola", version, "\n"); }

}  // namespace

std::string encode_entry(const Entry& entry) {
  RecordWriter writer;
  writer.text(entry.key).number(entry.dependencies.states.size());
  for (const auto& [folder, names] : entry.dependencies.states) writer.text(folder).map(names);
  const CodeInfo& info = entry.code.info();
  write_signatures(writer.text(info.name).text(info.log), info);
  writer.text(to_string(entry.code.type())).text(entry.code.code());
  return magic(kEntryVersion) + with_checksum(writer.bytes());
}

Entry decode_fields(std::string_view fields, int version) {
  RecordReader reader(fields);
  std::string key = reader.text();
  Dependencies dependencies;
  for (auto count = reader.number(); count > 0; --count) reader.read_map(dependencies.states[reader.text()]);
  CodeInfo info;
  info.name = reader.text();
  info.log = reader.text();
  read_signatures(reader, info, version >= 2);
  const CodeType type = parse_code_type(reader.text());
  return {std::move(key), std::move(dependencies), ObjectCode(type, reader.text(), std::move(info)), version};
}

std::optional<Entry> decode_entry(std::string_view bytes) {
  int version = kEntryVersion;
  while (version > 0 && !bytes.starts_with(magic(version))) --version;
  const auto fields = version > 0 ? verified_fields(bytes.substr(magic(version).size())) : std::nullopt;
  if (!fields) return std::nullopt;
  try {
    return decode_fields(*fields, version);
  } catch (const ValueError&) {
    return std::nullopt;
  }
}

}  // namespace cupola::compiler
