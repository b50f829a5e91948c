#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "cupola/support/error.hpp"

/// Each target defines this. It may refuse its input with a ValueError; anything else is a finding.
void fuzz(std::string_view input);
