#include "compiler/options.hpp"

#include <algorithm>
#include <cstring>

#include "compiler/cache/automatic.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

constexpr const char* kIgnored = "";
constexpr const char* kRefused = nullptr;
constexpr const char* kNative = "native";
constexpr const char* kVerbatim = "verbatim";

#define CUPOLA_OPTION(name, kind, flag, other, effect, text) \
  {#name, #kind, flag, other, OptionInfo::Effect::effect, text},
constexpr OptionInfo kProgramOptions[] = {
#include "cupola/compiler/program_options.inc"
};
constexpr OptionInfo kLinkerOptions[] = {
#include "cupola/compiler/linker_options.inc"
};
#undef CUPOLA_OPTION

/// A field's values as text: none if it is unset, and "1" or "0" for a Flag.
struct Values {
  template <class T>
  std::vector<std::string> operator()(const std::optional<T>* value) const {
    if (!*value) return {};
    return {concat(**value)};
  }
  template <class T>
  std::vector<std::string> operator()(const std::vector<T>* items) const {
    std::vector<std::string> texts;
    texts.reserve(items->size());
    for (const T& item : *items) texts.push_back(concat(item));
    return texts;
  }
  std::vector<std::string> operator()(const option::Sources* sources) const {
    std::vector<std::string> texts;
    for (const auto& [name, source] : *sources) texts.insert(texts.end(), {name, source});
    return texts;
  }
};

/// The reverse.
struct Setter {
  template <class T>
  static T parse(const std::string& text) {
    if constexpr (std::is_arithmetic_v<T>) {
      return static_cast<T>(std::stoi(text));
    } else {
      return text;
    }
  }
  template <class T>
  void operator()(std::optional<T>* value) const {
    *value = parse<T>(texts.at(0));
  }
  template <class T>
  void operator()(std::vector<T>* items) const {
    for (const std::string& text : texts) items->push_back(parse<T>(text));
  }
  void operator()(option::Sources* sources) const {
    for (std::size_t i = 0; i + 1 < texts.size(); i += 2) sources->emplace_back(texts[i], texts[i + 1]);
  }

  std::vector<std::string> texts;
};

void add_flags(std::vector<std::string>& flags, const OptionField& field, std::string_view form) {
  if (std::holds_alternative<option::Sources*>(field.value)) return;
  for (const std::string& value : std::visit(Values(), field.value)) {
    if (value.find('\0') != std::string::npos) {
      throw ValueError(concat("the option ", field.info->name, " cannot contain a NUL character"));
    }
    if (form.empty()) continue;
    if (!std::holds_alternative<option::Flag*>(field.value)) {
      flags.push_back(form == kVerbatim ? value : concat(form, value));
    } else if (const auto forms = split(form, '|'); value == "1" || forms.size() == 2) {
      flags.emplace_back(value == "1" ? forms.front() : forms.back());
    }
  }
}

}  // namespace

const char* to_string(Backend backend) noexcept {
  constexpr const char* kNames[] = {"NVRTC", "NVVM", "nvJitLink", "driver"};
  return kNames[static_cast<int>(backend)];
}

#define CUPOLA_OPTION(name, ...) {row++, &options.name},
std::vector<OptionField> option_fields(ProgramOptions& options) {
  const OptionInfo* row = kProgramOptions;
  return {
#include "cupola/compiler/program_options.inc"
  };
}

std::vector<OptionField> option_fields(LinkerOptions& options) {
  const OptionInfo* row = kLinkerOptions;
  return {
#include "cupola/compiler/linker_options.inc"
  };
}
#undef CUPOLA_OPTION

std::vector<std::string> option_flags(const ProgramOptions& options, Backend backend) {
  if (backend != Backend::nvrtc && backend != Backend::nvvm) {
    throw ValueError(concat("a Program's options are flags for NVRTC or NVVM, not for ", to_string(backend)));
  }
  ProgramOptions copy = options;
  if (backend == Backend::nvvm && copy.arch && copy.arch->starts_with("sm_")) copy.arch->replace(0, 2, "compute");
  std::vector<std::string> flags;
  std::vector<std::string> refused;
  for (const OptionField& field : option_fields(copy)) {
    if (const char* form = backend == Backend::nvrtc ? field.info->flag : field.info->other_flag) {
      add_flags(flags, field, form);
    } else if (compiler::is_given(field)) {
      refused.emplace_back(field.info->name);
    }
  }
  if (!refused.empty()) throw CudaError(concat("options not supported by NVVM: ", join(refused)));
  if (const auto flag = std::ranges::find(flags, "--use-bundled-headers"); flag != flags.end()) {
    *flag += concat("=", compiler::bundled_headers_folder());
  }
  return flags;
}

std::vector<std::string> option_flags(const LinkerOptions& options) {
  LinkerOptions copy = options;
  std::vector<std::string> flags;
  for (const OptionField& field : option_fields(copy)) add_flags(flags, field, field.info->flag);
  return flags;
}

namespace compiler {

std::filesystem::path bundled_headers_folder() {
  const std::filesystem::path folder = cache_folder();
  if (folder.empty()) throw ValueError("use_bundled_headers needs a folder to unpack them in: set CUPOLA_CACHE");
  // NVRTC refuses a folder that another version has filled.
  return folder / concat("nvrtc-bundled-headers-", pathfinder::toolkit().version);
}

bool is_given(const OptionField& field) {
  std::vector<std::string> flags;
  add_flags(flags, field, field.info->flag);
  return !flags.empty();
}

std::vector<std::string> options_with(OptionInfo::Effect effect, ProgramOptions options) {
  std::vector<std::string> names;
  for (const OptionField& field : option_fields(options)) {
    if (field.info->effect == effect && is_given(field)) names.emplace_back(field.info->name);
  }
  return names;
}

bool may_touch_files(const std::vector<std::string>& ptxas_options) {
  const std::string all = " " + join(ptxas_options, " ");
  return std::ranges::any_of(std::initializer_list<const char*>{"/", "file", "-optf", "controls", " -o ", " -o="},
                             [&](const char* sign) { return all.find(sign) != std::string::npos; });
}

LinkerOptions linker_options(ProgramOptions options) {
  LinkerOptions result;
  const std::vector<OptionField> sources = option_fields(options);
  for (const OptionField& field : option_fields(result)) {
    for (const OptionField& source : sources) {
      if (std::strcmp(source.info->name, field.info->name) != 0 || source.value.index() != field.value.index())
        continue;
      std::visit([&](auto* value) { *value = *std::get<decltype(value)>(source.value); }, field.value);
    }
  }
  if (options.time) result.time = true;
  // These mean something else to the linker.
  result.ofast_compile.reset();
  result.extra_options.clear();
  return result;
}

void write_options(RecordWriter& writer, ProgramOptions options) {
  for (const OptionField& field : option_fields(options)) {
    const std::vector<std::string> values = std::visit(Values(), field.value);
    if (!values.empty()) writer.text(field.info->name).texts(values);
  }
  writer.text("");
}

ProgramOptions read_options(RecordReader& reader) {
  ProgramOptions options;
  const std::vector<OptionField> fields = option_fields(options);
  for (std::string name; !(name = reader.text()).empty();) {
    const auto field = std::ranges::find_if(fields, [&](const OptionField& one) { return one.info->name == name; });
    if (field == fields.end()) throw ValueError(concat("this release of Cupola has no option ", name, "; upgrade it"));
    std::visit(Setter{reader.texts()}, field->value);
  }
  return options;
}

}  // namespace compiler
}  // namespace cupola
