#include "fuzz.hpp"
#include "support/demangle.hpp"

void fuzz(std::string_view input) { cupola::demangle_long(input); }
