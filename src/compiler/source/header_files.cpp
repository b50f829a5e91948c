#include "compiler/source/header_files.hpp"

#include "compiler/source/source_text.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

/// Several times all of CUTLASS and the toolkit. Past it a compile is not cached.
constexpr std::size_t kFileLimit = 20000;

std::string usable_text(Dependencies::File file, const std::string& path) {
  try {
    if (file.problem.empty()) return clean_text(std::move(file.text), path);
  } catch (const ValueError& error) {
    file.problem = error.what();
  }
  return concat("#error ", string_literal(file.problem), "\n");
}

}  // namespace

std::optional<HeaderFiles::Found> HeaderFiles::first_of(std::vector<Place> places) {
  for (Place& place : places) {
    const auto [known, is_new] = files_.try_emplace(place.path);
    if (is_new) known->second = read(place);
    if (known->second) return Found{std::move(place), &*known->second};
  }
  return std::nullopt;
}

std::optional<HeaderFile> HeaderFiles::read(const Place& place) {
  const std::string folder = place.folder();
  const std::string name = place.path.substr(folder.size());
  std::shared_ptr<const ScannedHeader> scanned = place.in_toolkit ? recall_header(place.path) : nullptr;
  std::optional<Dependencies::File> file = dependencies_.read(folder, name, scanned ? scanned->state : "");
  if (!file) return std::nullopt;
  dependencies_.in_doubt |= ++count_ > kFileLimit;
  if (scanned && scanned->state == file->state) return HeaderFile{std::nullopt, std::move(scanned)};

  std::string state = file->state;
  std::string text = usable_text(std::move(*file), place.path);
  Includes includes = scan_includes(text);
  if (place.in_toolkit) includes = {std::move(includes.headers), includes.in_doubt};
  scanned = std::make_shared<const ScannedHeader>(ScannedHeader{std::move(state), std::move(includes)});
  if (!place.in_toolkit) return HeaderFile{std::move(text), std::move(scanned)};
  // A doubt about this very file would be forgotten.
  if (!dependencies_.in_doubt) remember_header(place.path, scanned);
  return HeaderFile{std::nullopt, std::move(scanned)};
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '\n' || letter == '\r') literal += '\\';
    literal += letter == '\n' ? 'n' : letter == '\r' ? 'r' : letter;
  }
  return literal + '"';
}

}  // namespace cupola::compiler
