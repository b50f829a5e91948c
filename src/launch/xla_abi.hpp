#pragma once

// The leading fields of the structs in XLA's C interface for custom calls, as far as Cupola uses them. XLA only ever
// appends fields, so building needs none of its headers.

#include <cstddef>
#include <cstdint>

namespace cupola::xla {

inline constexpr int kMetadataExtension = 1;
inline constexpr int kInvalidArgument = 3;
inline constexpr int kStringAttribute = 4;

struct Extension {
  std::size_t struct_size;
  int type;
  Extension* next;
};

struct Version {
  std::size_t struct_size;
  Extension* extensions;
  int major;
  int minor;
};

struct Metadata {
  std::size_t struct_size;
  Version version;
  std::uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct ErrorRequest {
  std::size_t struct_size;
  Extension* extensions;
  const char* message;
  int code;
};

struct StreamRequest {
  std::size_t struct_size;
  Extension* extensions;
  void* context;
  void* stream;
};

/// Each function gives an error, or null.
struct Api {
  std::size_t struct_size;
  Extension* extensions;
  Version version;
  const void* internal;
  void* (*create_error)(ErrorRequest*);
  void* unused[3];
  void* (*get_stream)(StreamRequest*);
};

struct Buffer {
  std::size_t struct_size;
  Extension* extensions;
  int dtype;
  void* data;
  std::int64_t rank;
  const std::int64_t* shape;
};

struct Buffers {
  std::size_t struct_size;
  Extension* extensions;
  std::int64_t count;
  const int* types;
  Buffer* const* items;
};

struct Text {
  const char* data;
  std::size_t size;
};

struct Attributes {
  std::size_t struct_size;
  Extension* extensions;
  std::int64_t count;
  const int* types;
  Text* const* names;
  void* const* values;
};

struct CallFrame {
  std::size_t struct_size;
  Extension* extensions;
  const Api* api;
  void* context;
  int stage;
  Buffers operands;
  Buffers results;
  Attributes attributes;
};

}  // namespace cupola::xla
