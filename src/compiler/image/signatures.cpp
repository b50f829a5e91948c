#include "compiler/image/signatures.hpp"

#include "compiler/cache/digest.hpp"

namespace cupola::compiler {
namespace {

constexpr std::string_view kMark = "\n// cupola-signatures-";
constexpr std::string_view kVersion = "1 ";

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

KernelTypes read_types(RecordReader& reader, bool has_uses) {
  KernelTypes types{reader.text(), reader.texts()};
  if (!has_uses) return types;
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

void write_signatures(RecordWriter& writer, const CodeInfo& info) {
  writer.map(info.symbol_mapping).number(info.kernel_types.size());
  for (const auto& [symbol, types] : info.kernel_types) write_types(writer.text(symbol), types);
}

void read_signatures(RecordReader& reader, CodeInfo& info, bool has_uses) {
  reader.read_map(info.symbol_mapping);
  for (auto count = reader.number(); count > 0; --count) {
    KernelTypes& types = info.kernel_types[reader.text()];
    types = read_types(reader, has_uses);
  }
}

std::string signatures_line(const CodeInfo& info) {
  RecordWriter writer;
  write_signatures(writer, info);
  return concat(kMark, kVersion, to_hex(with_checksum(writer.bytes())), "\n");
}

CodeInfo take_signatures_line(std::string_view& image) {
  const std::size_t last = image.find_last_not_of(std::string_view("\0\r\n ", 4));
  const std::size_t start = last == std::string_view::npos ? last : image.rfind('\n', last);
  if (start == std::string_view::npos || !image.substr(start).starts_with(kMark)) return {};
  const std::string_view line = image.substr(start + kMark.size());
  if (!line.starts_with(kVersion)) throw ValueError("a later Cupola wrote its signatures; upgrade to load it");
  const std::string bytes = from_hex(line.substr(kVersion.size()));
  const auto fields = verified_fields(bytes);
  if (!fields) throw ValueError("the signatures at its end are damaged or cut off");
  CodeInfo info;
  RecordReader reader(*fields);
  read_signatures(reader, info);
  image = image.substr(0, start);
  return info;
}

}  // namespace cupola::compiler
