// The options of a Linker, for C++ and Python alike. The order is that of Python's positional arguments.
// CUPOLA_OPTION(name, kind, nvJitLink's flag, with the driver's linker, effect, description)
// clang-format off
CUPOLA_OPTION(name, Text, kIgnored, kIgnored, none,
              "The name of the result.")
CUPOLA_OPTION(arch, Text, "-arch=", kNative, none,
              "The target, such as sm_90. By default, the current GPU.")
CUPOLA_OPTION(max_register_count, Number, "-maxrregcount=", kNative, none,
              "The most registers that a thread may use.")
CUPOLA_OPTION(time, Flag, "-time", kRefused, writes_files,
              "Report the time of each phase.")
CUPOLA_OPTION(verbose, Flag, "-verbose", kNative, none,
              "Put details in the info log.")
CUPOLA_OPTION(link_time_optimization, Flag, "-lto", kNative, none,
              "Optimise across the inputs. An LTO-IR input implies it.")
CUPOLA_OPTION(ptx, Flag, "-ptx", kRefused, none,
              "Make PTX, from inputs that are all LTO-IR. The ptx target implies it.")
CUPOLA_OPTION(optimization_level, Number, "-O", kNative, none,
              "0 or 3.")
CUPOLA_OPTION(debug, Flag, "-g", kNative, none,
              "Add debug information.")
CUPOLA_OPTION(lineinfo, Flag, "-lineinfo", kNative, none,
              "Add line numbers, for profilers.")
CUPOLA_OPTION(ftz, Flag, "-ftz=1|-ftz=0", kIgnored, none,
              "Flush subnormal floats to zero.")
CUPOLA_OPTION(prec_div, Flag, "-prec-div=1|-prec-div=0", kIgnored, none,
              "Round float divisions as IEEE 754 says. On by default.")
CUPOLA_OPTION(prec_sqrt, Flag, "-prec-sqrt=1|-prec-sqrt=0", kIgnored, none,
              "Round float square roots as IEEE 754 says. On by default.")
CUPOLA_OPTION(fma, Flag, "-fma=1|-fma=0", kIgnored, none,
              "Fuse multiplies with adds. On by default.")
CUPOLA_OPTION(kernels_used, Texts, "-kernels-used=", kIgnored, none,
              "The kernels to keep; others may be dropped.")
CUPOLA_OPTION(variables_used, Texts, "-variables-used=", kIgnored, none,
              "The variables to keep; others may be dropped.")
CUPOLA_OPTION(optimize_unused_variables, Flag, "-optimize-unused-variables", kIgnored, none,
              "Drop variables that no device code uses.")
CUPOLA_OPTION(ptxas_options, Texts, "-Xptxas=", kRefused, none,
              "Options for the PTX assembler.")
CUPOLA_OPTION(split_compile, Number, "-split-compile=", kRefused, none,
              "How many threads may optimise; 0 for one a processor.")
CUPOLA_OPTION(split_compile_extended, Number, "-split-compile-extended=", kRefused, none,
              "As split_compile, but splits further with LTO, which can slow the code.")
CUPOLA_OPTION(no_cache, Flag, "-no-cache", kNative, none,
              "Link afresh, and leave the automatic cache alone.")
CUPOLA_OPTION(numba_debug, Flag, kIgnored, kIgnored, none,
              "Has no effect, and is deprecated: set it on the Program.")
CUPOLA_OPTION(incremental, Flag, "-r", kRefused, none,
              "Give a result that can be linked again, and may still lack definitions. It needs nvJitLink 13.2.")
CUPOLA_OPTION(ofast_compile, Text, "-Ofc=", kRefused, none,
              "Trade the code's speed for the linker's: min, mid or max.")
CUPOLA_OPTION(nvvm_latest, Flag, "-nvvm-latest", kRefused, none,
              "Optimise with the newest NVVM on GPUs before Blackwell too.")
CUPOLA_OPTION(jump_table_density, Number, "-jump-table-density=", kRefused, none,
              "The percentage of cases from which a switch becomes a table; 101 for never.")
CUPOLA_OPTION(device_stack_protector, Flag, "--device-stack-protector=true|--device-stack-protector=false",
              kRefused, none,
              "Guard the stack of functions that may overrun it.")
CUPOLA_OPTION(extra_options, Texts, kVerbatim, kRefused, writes_files,
              "More options for nvJitLink, each passed as it is. The result is not cached.")
// clang-format on
