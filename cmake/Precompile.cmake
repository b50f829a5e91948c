# Precompiles the standard headers for a target, and any others named. Unoptimised, they are half of its build time.
function(cupola_precompile target)
  if(CUPOLA_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE ${ARGN} <algorithm> <array> <atomic> <filesystem> <functional> <map>
                              <memory> <mutex> <optional> <span> <string> <vector>)
  endif()
endfunction()
