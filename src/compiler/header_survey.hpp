#pragma once

#include "compiler/cache/dependencies.hpp"
#include "compiler/job.hpp"
#include "compiler/kernel_guesses.hpp"
#include "compiler/standard_headers.hpp"

namespace cupola::compiler {

/// What following the includes of a source shows.
struct HeaderSurvey {
  /// To be given to NVRTC: stand-ins for standard headers, and clean copies of those that it would misread.
  HeaderTexts headers;
  /// Likely kernels, in the source and the user's headers.
  std::vector<KernelGuess> kernels;
};

/// Which stand-ins to supply. The toolkit's headers name many in branches meant for host compilers, and each would
/// add hundreds of files to watch, so at first only those that the user's code names are supplied.
enum class StandIns { named_by_user, all };

/// Reads every header that the compile could see: on each side of each #if, and in each folder that has it. The
/// toolkit's own are read only if there are `dependencies` to note them in.
HeaderSurvey survey_headers(const Job& job, StandIns stand_ins, Dependencies* dependencies);

}  // namespace cupola::compiler
