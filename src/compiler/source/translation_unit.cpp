#include "compiler/source/translation_unit.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "compiler/cache/digest.hpp"
#include "compiler/source/fixups.hpp"
#include "compiler/source/header_files.hpp"
#include "compiler/source/header_prefix.hpp"
#include "compiler/source/implicit_names.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

namespace fs = std::filesystem;
using Header = Includes::Header;
using Use = Header::Use;

/// Makes an include whose name comes from a macro ask for <site:"name"> or <site:<name>. NVRTC then reports that
/// header as missing, which shows the name, and the next attempt supplies it.
constexpr const char* kComputedInclude = "__cupola_include(site,...)=<site:__VA_ARGS__>";
/// The warning about the second > of <site:<name>>.
constexpr int kExtraText = 14;
/// The warning about `using ::name` at global scope.
constexpr int kUsingIgnored = 737;

struct Edit {
  Span span;
  std::string text;
};

/// Every line keeps its number.
std::string apply(std::string_view text, std::vector<Edit> edits) {
  std::ranges::sort(edits, {}, [](const Edit& edit) { return edit.span.start; });
  std::string result;
  std::size_t copied = 0;
  for (const auto& [span, replacement] : edits) {
    if (span.start < copied) continue;
    result.append(text, copied, span.start - copied);
    auto lines = std::ranges::count(text.substr(span.start, span.end - span.start), '\n');
    for (lines -= std::ranges::count(replacement, '\n'); lines > 0; --lines) result += "\\\n";
    result += replacement;
    copied = span.end;
  }
  return std::move(result.append(text, copied));
}

std::string short_digest(std::string_view text) { return to_hex(sha256(text)).substr(0, 16); }
std::string include_line(std::string_view name) { return concat("#include \"", name, "\"\n"); }

/// Such as the line break after a path that a command printed. NVRTC drops them from its options too.
std::string without_end_blanks(std::string path) { return path.erase(path.find_last_not_of(" \t\n\v\f\r") + 1); }

std::vector<fs::path> user_folders(const Job& job) {
  std::vector<fs::path> folders = job.options.include_path;
  for (fs::path& folder : folders) folder = job.origin.working_folder / without_end_blanks(folder);
  return folders;
}

std::vector<fs::path> toolkit_folders(const Job& job, const Fixups& fixups) {
  if (job.options.use_bundled_headers == true) return fixups.folders;
  std::vector<fs::path> folders = pathfinder::toolkit().include_dirs;
  folders.insert(folders.end(), fixups.folders.begin(), fixups.folders.end());
  return folders;
}

class Reader {
 public:
  Reader(const Job& job, const Fixups& fixups, Dependencies* dependencies)
      : job_(job),
        fixups_(fixups),
        dependencies_(dependencies ? *dependencies : unused_),
        follows_toolkit_(dependencies || !job.options.include_path.empty()),
        search_(user_folders(job), toolkit_folders(job, fixups)),
        files_(dependencies_),
        unit_{.options = job.options} {}

  TranslationUnit run() && {
    unit_.options.include_path = search_.folders();
    if (fixups_.defaults_to_device) unit_.options.device_as_default_execution_space = true;
    if (fixups_.is_relocatable) unit_.options.relocatable_device_code = true;
    if (!fixups_.global_usings.empty()) unit_.options.diag_suppress.push_back(kUsingIgnored);
    // nvcc looks for these in the working folder first.
    for (fs::path& header : unit_.options.pre_include) {
      const std::string name = without_end_blanks(header);
      header = resolve({name, true}, {job_.origin.working_folder / ""}).value_or(name);
    }
    for (std::string macro : job_.options.define_macro) {
      std::ranges::replace(macro, '=', ' ');
      const Includes includes = scan_includes("#define " + macro);
      defined_.insert(includes.defined.begin(), includes.defined.end());
      follow(includes, {});
    }
    read_source();
    for (const std::string& name : fixups_.missing_headers) supply_missing(name);
    read_pending();
    add_prelude();
    read_pending();
    for (const auto& [spelling, name] : overrides_) {
      if (!found_beside_.contains(spelling)) unit_.headers.emplace(spelling, include_line(name));
    }
    guard_precompiled_headers();
    find_prefix();
    return std::move(unit_);
  }

 private:
  struct Pending {
    /// Empty for a header that NVRTC reads by itself.
    std::string name;
    HeaderFiles::Found found;
  };

  /// NVRTC looks beside the file that it is told it compiles, so a name that points elsewhere is given by #line.
  void read_source() {
    const fs::path name = job_.options.name.value();
    std::error_code ignored;
    const bool is_in_place = fs::absolute(name, ignored).parent_path() == job_.origin.folder;
    const Place place{job_.origin.folder / name.filename()};
    unit_.name = is_in_place ? name.native() : place.path;
    unit_.source = rewrite(job_.source, scan_includes(job_.source), place, job_.options.no_source_include != true);
    if (!is_in_place) unit_.source.insert(0, concat("#line 1 ", string_literal(name.native()), "\n"));
  }

  void read_pending() {
    for (; !pending_.empty(); pending_.pop_front()) {
      const auto& [name, found] = pending_.front();
      const Includes& includes = found.file->scanned->includes;
      if (name.empty()) {
        follow(includes, found.place);
        continue;
      }
      unit_.headers[name] = rewrite(found.file->text.value(), includes, found.place);
      unit_.header_digests.push_back(sha256(*found.file->text));
    }
  }

  /// A text that NVRTC is to get from memory, with each include naming what it will find there.
  std::string rewrite(std::string_view text, const Includes& includes, const Place& place, bool look_beside = true) {
    dependencies_.in_doubt |= includes.in_doubt;
    if (!place.in_toolkit) {
      unit_.declarations.scan(text);
      fast_integers_.scan(text);
      tested_.insert(includes.tested.begin(), includes.tested.end());
      defined_.insert(includes.defined.begin(), includes.defined.end());
      unit_.uses_namespace_std |= !includes.std_directives.empty();
    }
    std::vector<Edit> edits;
    edits.reserve(includes.stray_blanks.size() + includes.headers.size());
    for (const Span& span : includes.stray_blanks) edits.push_back({span, ""});
    for (const Span& span : includes.std_directives) {
      if (fixups_.narrows_std) edits.push_back({span, std::string(kNarrowStd)});
    }
    for (const auto& [name, span] : includes.std_usings) {
      if (!place.in_toolkit && fixups_.global_usings.contains(name)) edits.push_back({span, " "});
    }
    for (const Header& header : includes.headers) {
      if (header.use == Use::candidate) {
        follow(header, place);
      } else if (header.use == Use::computed) {
        const auto line = std::ranges::count(text.substr(0, header.span.start), '\n') + 1;
        edits.push_back({header.span, computed_include(header, place, line, look_beside)});
      } else if (const auto name = resolve(header, place, look_beside)) {
        const char* start = header.use == Use::wrapped ? "" : header.use == Use::test ? "__has_include(" : "include ";
        edits.push_back({header.span, concat(start, '"', *name, '"')});
      }
    }
    return apply(text, std::move(edits));
  }

  /// The name to ask NVRTC for. Nothing where the spelling can stay, because NVRTC will find the same file or none.
  std::optional<std::string> resolve(const Header& header, const Place& from, bool look_beside = true) {
    if (header.name.starts_with(kOwnHeaders)) return supply_standard(header.name.substr(kOwnHeaders.size()));
    const auto found = files_.first_of(search_.places(header, from, look_beside));
    if (found && found->file->text) {
      toolkit_reads_users_ |= from.in_toolkit;
      return supply(*found);
    }
    if (standard_headers().contains(header.name)) return supply_standard(header.name);
    if (found) watch(*found);
    if (!header.is_next) return std::nullopt;
    // NVRTC would start from the first folder again.
    if (found) return found->place.path;
    if (is_host_header(header.name) && header.use != Use::test) return supply_standard(header.name);
    return "(next) " + header.name;
  }

  std::string computed_include(const Header& header, const Place& from, std::ptrdiff_t line, bool look_beside) {
    const std::string site = "__cupola_" + short_digest(concat(from.path, ':', line, ':', from.next.value_or(-1)));
    if (std::ranges::count(unit_.options.define_macro, kComputedInclude) == 0) {
      unit_.options.define_macro.emplace_back(kComputedInclude);
    }
    for (const std::string& asked : fixups_.missing_headers) {
      if (!asked.starts_with(site)) continue;
      const std::string_view spelling = trim(std::string_view(asked).substr(site.size() + 1));
      const bool quoted = spelling.size() >= 2 && spelling.starts_with('"') && spelling.ends_with('"');
      std::string& text = unit_.headers[asked] = concat("#line ", line, " ", string_literal(from.path), "\n");
      if (!quoted && !spelling.starts_with('<')) {
        text += concat("#error expected a file name, not ", string_literal(spelling), "\n");
        continue;
      }
      if (!quoted) unit_.options.diag_suppress.push_back(kExtraText);
      const std::string name(spelling.substr(1, spelling.size() - (quoted ? 2 : 1)));
      const auto target = resolve({name, quoted, Use::include, header.is_next}, from, look_beside);
      text += target ? include_line(*target) : concat("#include <", name, ">\n");
    }
    return concat("include __cupola_include(", site, ",", header.name, ")");
  }

  /// A header has one name however it is reached, which also ends cycles through ".." and through links.
  std::string supply(const HeaderFiles::Found& found) {
    const Place& place = found.place;
    const bool has_next = std::ranges::any_of(found.file->scanned->includes.headers, &Header::is_next);
    const auto [known, is_new] = supplied_.try_emplace(
        {identity_of_folder(place.folder()), fs::path(place.path).filename(), has_next ? place.next : std::nullopt});
    auto& [name, folder] = known->second;
    if (is_new) {
      folder = place.folder();
      name = place.path;
      std::ranges::replace_if(name, [](char letter) { return letter == '"' || letter == '\n' || letter == '\r'; }, '_');
      while (!unit_.headers.try_emplace(name).second) name.insert(name.rfind('/'), "/.");
      pending_.push_back({name, found});
    } else if (folder != place.folder()) {
      dependencies_.watch_folder(folder);
      dependencies_.watch_folder(place.folder());
    }
    return name;
  }

  std::string supply_standard(const std::string& standard) {
    const std::string name = concat(kOwnHeaders, standard);
    const auto text = standard_headers().find(standard);
    if (unit_.headers.try_emplace(name).second && text != standard_headers().end()) add_own(name, text->second);
    return name;
  }

  void add_own(const std::string& name, std::string text) {
    for (const std::string& wanted : fixups_.std_names) {
      if (fixups_.undeclared.contains({name, wanted})) continue;
      text += concat("namespace ", kNarrowStd, " { using ::std::", wanted, "; }\n");
    }
    unit_.headers[name] = rewrite(text, scan_includes(text), {.path = name, .in_toolkit = true});
  }

  /// For a header that the toolkit's own ask for, or that is in no folder of the search.
  void supply_missing(const std::string& name) {
    if (standard_headers().contains(name)) {
      unit_.headers[name] = include_line(supply_standard(name));
    } else if (is_host_header(name)) {
      unit_.headers[name] = "";
    } else if (job_.origin.is_file && job_.options.no_source_include != true &&
               !files_.first_of(search_.places({name}, {}))) {
      const auto found = files_.first_of({{job_.origin.folder / name}});
      if (!found || !found->file->text) return;
      unit_.headers[name] = include_line(supply(*found));
      toolkit_reads_users_ = true;
    }
  }

  void add_prelude() {
    std::string text = fixups_.narrows_std ? concat("namespace ", kNarrowStd, " {}\n") : "";
    for (const std::string& name : tested_) {
      if (!defined_.contains(name) && is_implicit_macro(name)) text += global_declarations(name).front();
    }
    // Any of CCCL's headers would declare the narrow ones, and the compiler would then report nothing missing.
    fast_integers_.scan(concat(join(job_.options.define_macro), ',', join(job_.name_expressions)));
    if (fast_integers_.is_used && !fast_integers_.is_declared) text += include_own("cstdint");
    text += join(fixups_.prelude, "");
    if (text.empty()) return;
    const std::string name = concat(kOwnHeaders, "prelude");
    add_own(name, std::move(text));
    unit_.options.pre_include.emplace(unit_.options.pre_include.begin(), name);
  }

  void watch(const HeaderFiles::Found& found) {
    // Headers that include one another through ".." have ever longer paths.
    if (follows_toolkit_ && watched_.insert(fs::path(found.place.path).lexically_normal()).second) {
      pending_.push_back({"", found});
      toolkit_states_.text(found.place.path).text(found.file->scanned->state);
    }
  }

  void follow(const Includes& includes, const Place& from) {
    dependencies_.in_doubt |= includes.in_doubt;
    for (const Header& header : includes.headers) follow(header, from);
  }

  /// For an include that NVRTC resolves by itself.
  void follow(const Header& header, const Place& from) {
    dependencies_.in_doubt |= header.use == Use::computed;
    if (header.use == Use::computed) return;
    if (!header.quoted && !header.is_next && !searched_.insert(header.name).second) return;
    const auto found = files_.first_of(search_.places(header, from));
    if (!found) return;
    if (header.is_next || (header.quoted && found->place.next == 0)) found_beside_.insert(header.name);
    if (!found->file->text) {
      watch(*found);
    } else {
      overrides_.emplace(header.name, supply(*found));
    }
  }

  /// NVRTC uses a precompiled header if the options match, however its headers have changed since.
  void guard_precompiled_headers() {
    ProgramOptions& options = unit_.options;
    if (options.pch != true && !options.create_pch && !options.use_pch) return;
    RecordWriter texts;
    for (const auto& [name, text] : unit_.headers) {
      if (!name.starts_with(kOwnHeaders) || fixups_.narrows_std || name.ends_with("prelude"))
        texts.text(name).text(text);
    }
    if (!texts.bytes().empty()) options.define_macro.push_back("__cupola_headers_" + short_digest(texts.bytes()));
  }

  /// Only the toolkit's headers and Cupola's own are precompiled, so no edit of the user's can be missed.
  void find_prefix() {
    const bool reads_users = toolkit_reads_users_ || !overrides_.empty() || !job_.options.pre_include.empty();
    if (&dependencies_ == &unused_ || dependencies_.in_doubt || reads_users) return;
    const auto is_users = [&](std::string_view name) {
      return std::ranges::any_of(supplied_, [&](const auto& entry) { return entry.second.first == name; });
    };
    for (const auto& [name, text] : unit_.headers) {
      if (!is_users(name)) toolkit_states_.text(name).text(text);
    }
    unit_.prefix = {header_prefix_size(unit_.source, std::not_fn(is_users)), sha256(toolkit_states_.bytes())};
  }

  using Identity = std::tuple<decltype(identity_of_folder("")), std::string, std::optional<std::size_t>>;

  const Job& job_;
  const Fixups& fixups_;
  Dependencies unused_;
  Dependencies& dependencies_;
  /// The toolkit's headers matter only to the cache, and for the user's headers that they include.
  bool follows_toolkit_;
  SearchPath search_;
  HeaderFiles files_;
  TranslationUnit unit_;

  std::deque<Pending> pending_;
  /// The name of each of the user's headers, and the folder in which it was first found.
  std::map<Identity, std::pair<std::string, std::string>> supplied_;
  std::set<std::string> watched_;
  RecordWriter toolkit_states_;
  bool toolkit_reads_users_ = false;
  std::set<std::string> searched_;
  /// The user's headers that the toolkit's include, by their spelling there, and the spellings that can mean another.
  std::map<std::string, std::string> overrides_;
  std::set<std::string> found_beside_;
  std::set<std::string> tested_;
  std::set<std::string> defined_;
  FastIntegerUse fast_integers_;
};

}  // namespace

TranslationUnit read_translation_unit(const Job& job, const Fixups& fixups, Dependencies* dependencies) {
  return Reader(job, fixups, dependencies).run();
}

bool depends_on_folders(const Job& job) {
  const auto is_relative = [](const Header& header) { return header.quoted || header.use == Use::computed; };
  return job.origin.is_file || !job.options.pre_include.empty() ||
         std::ranges::any_of(job.options.include_path, &fs::path::is_relative) ||
         std::ranges::any_of(scan_includes(job.source).headers, is_relative);
}

}  // namespace cupola::compiler
