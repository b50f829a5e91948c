#pragma once

#include "cupola/launch/kernel_report.hpp"

namespace cupola {

/// The occupancy that a report's other figures give, with no GPU. Nothing for an architecture that is not known.
std::optional<double> static_occupancy(const KernelReport& report);

}  // namespace cupola
