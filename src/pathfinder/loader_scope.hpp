#pragma once

namespace cupola::pathfinder {

/// Marks a scope that loads, unloads or lists libraries. A fork waits until it ends: the child would otherwise inherit
/// a library that is half loaded, or the loader's lock. Scopes may nest and overlap. Nothing in one may take the GIL,
/// which a thread that forks holds.
class LoaderScope {
 public:
  LoaderScope();
  ~LoaderScope();
  LoaderScope(const LoaderScope&) = delete;
  LoaderScope& operator=(const LoaderScope&) = delete;
};

}  // namespace cupola::pathfinder
