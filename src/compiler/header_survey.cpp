#include "compiler/header_survey.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "compiler/include_scanner.hpp"
#include "compiler/scanned_headers.hpp"
#include "compiler/source_text.hpp"
#include "cupola/pathfinder/toolkit.hpp"

namespace cupola::compiler {
namespace {

namespace fs = std::filesystem;

/// Several times all of CUTLASS and the toolkit. Past it the compile goes ahead uncached.
constexpr std::size_t kFileLimit = 20000;

/// "" or a path that ends in a slash, so that a name can be appended.
std::string as_folder(const fs::path& path) { return path.empty() ? "" : path / ""; }
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// NVRTC drops the blanks at the end of an option, such as the line break after a path that a command printed.
std::string as_nvrtc_reads(std::string path) { return path.erase(path.find_last_not_of(" \t\n\v\f\r") + 1); }

class Surveyor {
 public:
  Surveyor(const Job& job, Dependencies* dependencies) : dependencies_(dependencies ? *dependencies : unused_) {
    for (const fs::path& folder : job.options.include_path) {
      folders_.push_back({as_folder(as_nvrtc_reads(folder)), false});
    }
    if (!dependencies) return;
    for (const fs::path& folder : pathfinder::toolkit().include_dirs) folders_.push_back({as_folder(folder), true});
  }

  HeaderSurvey run(const Job& job, StandIns stand_ins) && {
    if (stand_ins == StandIns::all) {
      for (const auto& [name, text] : standard_headers()) follow({name, false}, {"", false});
    }
    for (const fs::path& header : job.options.pre_include) follow({as_nvrtc_reads(header), true}, {"", false});
    for (std::string macro : job.options.define_macro) {
      std::ranges::replace(macro, '=', ' ');
      scan("#define " + macro, {"", false});
    }
    scan(job.source, {folder_of(job.options.name.value()), false});
    scan_users();
    takes_stand_ins_ = false;
    while (!toolkits_.empty()) {
      for (; !toolkits_.empty(); toolkits_.pop_front())
        follow_all(toolkits_.front().first->includes, toolkits_.front().second);
      scan_users();
    }
    supply_headers();
    return std::move(result_);
  }

 private:
  struct Folder {
    std::string path;
    bool in_toolkit;
  };

  void scan_users() {
    for (; !users_.empty(); users_.pop_front()) scan(users_.front().first, users_.front().second);
  }

  void scan(std::string_view text, const Folder& home) {
    follow_all(scan_includes(text), home);
    std::ranges::move(guess_kernels(text), std::back_inserter(result_.kernels));
  }

  void follow_all(const Includes& includes, const Folder& home) {
    dependencies_.in_doubt |= includes.in_doubt;
    for (const Includes::Header& header : includes.headers) follow(header, home);
  }

  void follow(const Includes::Header& header, const Folder& home) {
    const std::string& name = header.name;
    if (name.starts_with('/')) return look(name, {"", false});
    if (header.quoted) look(name, home);
    if (!searched_.insert(name).second) return;
    const auto standard = standard_headers().find(name);
    const bool has_stand_in = takes_stand_ins_ && standard != standard_headers().end();
    if (has_stand_in) {
      result_.headers.insert(*standard);
      users_.emplace_back(standard->second, Folder{"", false});
    }
    for (const Folder& folder : folders_) {
      if (!has_stand_in || !folder.in_toolkit) look(name, folder);
    }
  }

  void look(const std::string& name, const Folder& folder) {
    const std::string path = folder.path + name;
    std::optional<std::uint64_t> inode = visit(path, folder.in_toolkit);
    // Through a symbolic link, ".." leads to one place for the system and to another for a tool that tidies paths.
    if (path.find("..") != std::string::npos) {
      const auto other = visit(fs::path(path).lexically_normal(), folder.in_toolkit);
      if (!inode) inode = other;
    }
    if (inode && !folder.in_toolkit) found_[name].emplace(*inode, path);
  }

  /// The file's inode, if there is one.
  std::optional<std::uint64_t> visit(const std::string& path, bool in_toolkit) {
    const auto [known, is_new] = visited_.try_emplace(path);
    if (!is_new) return known->second;
    const std::string folder = folder_of(path);
    std::shared_ptr<const ScannedHeader> scanned = in_toolkit ? recall_header(path) : nullptr;
    std::optional<Dependencies::File> file =
        dependencies_.read(folder, path.substr(folder.size()), scanned ? scanned->state : "");
    if (!file) return std::nullopt;
    known->second = file->inode;
    // Headers that include one another through ".." have ever longer paths.
    if (path.find("./") != std::string::npos &&
        !respelled_.emplace(fs::path(path).lexically_normal(), file->inode).second) {
      return file->inode;
    }
    if (++files_ > kFileLimit) {
      dependencies_.in_doubt = true;
    } else if (!in_toolkit) {
      users_.emplace_back(clean(std::move(*file), path), Folder{folder, false});
    } else {
      if (!scanned || scanned->state != file->state) scanned = scan_toolkit_header(std::move(*file), path);
      toolkits_.emplace_back(std::move(scanned), Folder{folder, true});
    }
    return known->second;
  }

  std::shared_ptr<const ScannedHeader> scan_toolkit_header(Dependencies::File file, const std::string& path) {
    std::string state = file.state;
    const bool is_misread = has_byte_order_mark(file.text);
    auto scanned = std::make_shared<const ScannedHeader>(
        ScannedHeader{std::move(state), scan_includes(clean(std::move(file), path))});
    // A doubt about this very file would be forgotten, as would its cleaned text.
    if (!dependencies_.in_doubt && !is_misread) remember_header(path, scanned);
    return scanned;
  }

  std::string clean(Dependencies::File file, const std::string& path) {
    const bool is_misread = has_byte_order_mark(file.text);
    try {
      std::string text = clean_text(std::move(file.text), path);
      if (is_misread) cleaned_[file.inode] = text;
      return text;
    } catch (const ValueError&) {
      // It may lie behind an #if that is false, so whether it is an error is for the compiler to say.
      dependencies_.in_doubt = true;
      return "";
    }
  }

  /// NVRTC prefers a header in memory to any on disk with the same spelling.
  void supply_headers() {
    for (const auto& [name, files] : found_) {
      result_.headers.erase(name);
      const auto text = cleaned_.find(files.begin()->first);
      if (files.size() != 1 || text == cleaned_.end()) continue;
      // Under its full path, its own quoted includes are looked for in the right folder.
      const std::string path = fs::absolute(files.begin()->second).lexically_normal();
      if (path.find_first_of("\"\n") != std::string::npos) continue;
      result_.headers[name] = concat("#include \"", path, "\"\n");
      result_.headers[path] = text->second;
    }
  }

  Dependencies unused_;
  Dependencies& dependencies_;
  std::vector<Folder> folders_;
  std::size_t files_ = 0;
  std::deque<std::pair<std::string, Folder>> users_;
  std::deque<std::pair<std::shared_ptr<const ScannedHeader>, Folder>> toolkits_;
  bool takes_stand_ins_ = true;
  std::unordered_set<std::string> searched_;
  std::unordered_map<std::string, std::optional<std::uint64_t>> visited_;
  std::set<std::pair<std::string, std::uint64_t>> respelled_;
  /// The user's files that each spelling can mean, by inode.
  std::map<std::string, std::map<std::uint64_t, std::string>> found_;
  std::map<std::uint64_t, std::string> cleaned_;
  HeaderSurvey result_;
};

}  // namespace

HeaderSurvey survey_headers(const Job& job, StandIns stand_ins, Dependencies* dependencies) {
  return Surveyor(job, dependencies).run(job, stand_ins);
}

}  // namespace cupola::compiler
