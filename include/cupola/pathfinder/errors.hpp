#pragma once

#include "cupola/support/error.hpp"

namespace cupola::pathfinder {

/// No copy of a library could be loaded. The text lists each place tried and says what to install.
class LibraryNotFound : public Error {
 public:
  using Error::Error;
};

/// The catalogue has no library of this name.
class UnknownLibrary : public LibraryNotFound {
 public:
  using LibraryNotFound::LibraryNotFound;
};

}  // namespace cupola::pathfinder
