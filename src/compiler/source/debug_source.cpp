#include "compiler/source/debug_source.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "compiler/cache/store.hpp"
#include "compiler/source/declarations.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/files.hpp"

namespace cupola::compiler {

std::shared_ptr<const std::filesystem::path> write_debug_source(std::string_view source) {
  namespace fs = std::filesystem;
  std::error_code error;
  // The compiler looks for quoted includes beside the file, so it must not lie among other users' files.
  std::string folder = fs::temp_directory_path(error) / "cupola-XXXXXX";
  if (error || !::mkdtemp(folder.data())) return nullptr;

  Declarations declarations;
  declarations.scan(source);
  const std::vector<KernelDeclaration>& kernels = declarations.kernels;
  const std::string stem = kernels.empty() ? "source" : kernels[0].name.substr(kernels[0].name.rfind(':') + 1, 100);
  std::shared_ptr<const fs::path> path(new fs::path(fs::path(folder) / (stem + ".cu")),
                                       [owner = ::getpid()](const fs::path* file) {
                                         if (::getpid() == owner) {
                                           ::unlink(file->c_str());
                                           ::rmdir(file->parent_path().c_str());
                                         }
                                         delete file;
                                       });
  try {
    write_all(FileDescriptor::open(*path, O_WRONLY | O_CREAT | O_EXCL).get(), source, *path);
  } catch (const FileError&) {
    return nullptr;
  }
  return path;
}

}  // namespace cupola::compiler
