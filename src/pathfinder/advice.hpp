#pragma once

// Turns a Choice into words: what is wrong with it, and what to do.

#include <string>
#include <vector>

#include "cupola/pathfinder/toolkit.hpp"
#include "pathfinder/finder.hpp"

namespace cupola::pathfinder {

/// What the user should know about a choice that found a copy.
std::vector<Problem> review(Finder& finder, const Choice& choice);

/// The whole story of a choice, hit or miss.
Search report(Finder& finder, const Choice& choice);

/// Chooses, reports, and checks what the chosen copy needs.
Search search(Finder& finder, const Component& wanted);

/// The toolkit with its headers. Adds to `problems` for each set that comes from elsewhere.
Toolkit describe_toolkit(Finder& finder, const Selection& selection, std::vector<Problem>& problems);

}  // namespace cupola::pathfinder
