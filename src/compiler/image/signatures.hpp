#pragma once

// A saved image ends in a line with its name expressions and its kernels' types. In PTX that is a comment, and after a
// binary image it lies past the end that the image's own headers give.

#include <optional>
#include <string>
#include <string_view>

#include "compiler/cache/record.hpp"
#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// The name expressions and the kernels' types, as the cache and saved images hold them. Version 1 of the cache has
/// neither uses nor members.
void write_signatures(RecordWriter& writer, const CodeInfo& info);
void read_signatures(RecordReader& reader, CodeInfo& info, bool has_uses = true);

std::string signatures_line(const CodeInfo& info);

/// Takes that line off `image`, if it has one, and gives what it holds. Throws ValueError if it is damaged or of a
/// later version.
CodeInfo take_signatures_line(std::string_view& image);

}  // namespace cupola::compiler
