#include "launch/kernel_cache.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include "compiler/image/object_code.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"

namespace cupola::kernel_cache {
namespace {

/// How many images without variables are kept. One with variables always is, since unloading would lose their values.
constexpr std::ptrdiff_t kLimit = 256;

struct Image {
  std::string source;
  ObjectCode code;
  bool has_variables;
  std::uint64_t last_use = 0;
  /// By the name that was asked for.
  std::map<std::string, Kernel> kernels;

  bool is_current() const {
    const auto dependencies = compiler::dependencies_of(code);
    return dependencies && dependencies->unchanged();
  }
};

/// Nothing is loaded or unloaded under the lock, since either can wait for the GPU.
struct Cache {
  std::mutex mutex;
  /// The oldest comes first, so that a source's kernels keep meeting in one image.
  std::list<Image> images;
  std::uint64_t clock = 0;
};

Cache& cache() {
  static auto& instance = *new Cache;
  return instance;
}

/// An image's symbol for a kernel of another compile. Those of anonymous namespaces differ between compiles.
std::optional<std::string> counterpart(const ObjectCode& image, const std::string& symbol) {
  const auto& kernels = compiler::facts_of(image).kernels;
  if (kernels.contains(symbol)) return symbol;
  if (symbol.find("_GLOBAL__N") == std::string::npos && symbol.find("_INTERNAL_") == std::string::npos) return {};
  const std::string spelling = demangle(symbol);
  const auto found = std::ranges::find_if(kernels, [&](const auto& each) { return demangle(each.first) == spelling; });
  return found == kernels.end() ? std::nullopt : std::optional(found->first);
}

/// The image that serves for `code`. `symbol` becomes the kernel's symbol there.
Image& choose(const std::string& source, const ObjectCode& code, std::string& symbol) {
  for (Image& image : cache().images) {
    if (image.source != source) continue;
    const bool is_current = image.is_current();
    if (image.code.code() == code.code()) {
      // An edit that leaves the code as it was may still have changed a parameter's type.
      if (!is_current) image.kernels.clear();
      compiler::set_dependencies(image.code, compiler::dependencies_of(code));
      return image;
    }
    if (const auto own = is_current ? counterpart(image.code, symbol) : std::nullopt) {
      symbol = *own;
      return image;
    }
  }
  return cache().images.emplace_back(Image{source, code, compiler::facts_of(code).has_variables});
}

void evict(std::list<Image>& evicted) {
  std::list<Image>& images = cache().images;
  if (std::ranges::count(images, false, &Image::has_variables) <= kLimit) return;
  const auto age = [](const Image& image) { return std::pair(image.has_variables, image.last_use); };
  evicted.splice(evicted.end(), images, std::ranges::min_element(images, {}, age));
}

}  // namespace

std::optional<Kernel> find(const std::string& source, const std::string& name) {
  const Blocking blocking;
  const std::lock_guard lock(cache().mutex);
  for (Image& image : cache().images) {
    if (image.source != source || !image.kernels.contains(name) || !image.is_current()) continue;
    image.last_use = ++cache().clock;
    return image.kernels.at(name);
  }
  return std::nullopt;
}

Kernel add(const std::string& source, const std::string& name, const ObjectCode& code, CUcontext context) {
  const Blocking blocking;
  std::string symbol = code.symbol(name);
  KernelTypes types = code.kernel_types(symbol);
  std::list<Image> evicted;
  std::unique_lock lock(cache().mutex);
  Image& chosen = choose(source, code, symbol);
  chosen.last_use = ++cache().clock;
  const ObjectCode loaded = chosen.code;
  evict(evicted);
  lock.unlock();

  if (loaded != code && !types.ptx.empty()) compiler::set_kernel_types(loaded, symbol, std::move(types));
  Kernel kernel(find_kernel(loaded, name, symbol));
  // Read now, while the GPU is known. Later it could start a context on GPU 0 for nothing.
  kernel.signature(context);

  lock.lock();
  const auto image = std::ranges::find(cache().images, loaded, &Image::code);
  if (image != cache().images.end()) image->kernels.try_emplace(name, kernel);
  lock.unlock();
  return kernel;
}

void clear() {
  const Blocking blocking;
  std::list<Image> evicted;
  const std::lock_guard lock(cache().mutex);
  evicted.swap(cache().images);
}

}  // namespace cupola::kernel_cache
