#pragma once

#include "compiler/cache/record.hpp"
#include "cupola/compiler/options.hpp"

namespace cupola::compiler {

/// Where NVRTC unpacks the headers that it carries.
std::filesystem::path bundled_headers_folder();

/// Whether the field asks NVRTC or nvJitLink for anything.
bool is_given(const OptionField& field);

/// The names of the options given that have `effect`.
std::vector<std::string> options_with(OptionInfo::Effect effect, ProgramOptions options);

/// Whether options for ptxas may name a file, which no cache would watch.
bool may_touch_files(const std::vector<std::string>& ptxas_options);

/// The options that apply to PTX, which the linker compiles.
LinkerOptions linker_options(ProgramOptions options);

/// Stores the options that are set, by name.
void write_options(RecordWriter& writer, ProgramOptions options);
/// Throws ValueError for an option that this release does not have.
ProgramOptions read_options(RecordReader& reader);

}  // namespace cupola::compiler
