// The options of a Program, for C++ and Python alike. The order is that of Python's positional arguments.
// CUPOLA_OPTION(name, kind, NVRTC's flag, NVVM's flag, effect, description); OptionInfo explains the columns.
// clang-format off
CUPOLA_OPTION(name, Text, kIgnored, kIgnored, none,
              "Names the source in messages. Its folder is searched for quoted includes.")
CUPOLA_OPTION(arch, Text, "-arch=", "-arch=", none,
              "The target, such as sm_90 or compute_90. By default, the current GPU.")
CUPOLA_OPTION(relocatable_device_code, Flag, "--relocatable-device-code=true|--relocatable-device-code=false",
              kRefused, none, "Make code that can be linked with other code.")
CUPOLA_OPTION(extensible_whole_program, Flag, "--extensible-whole-program", kRefused, none,
              "Optimise as a whole program, but leave calls into the device runtime open.")
CUPOLA_OPTION(debug, Flag, "--device-debug", "-g", none,
              "Add debug information, and turn optimisation off.")
CUPOLA_OPTION(lineinfo, Flag, "--generate-line-info", kRefused, none,
              "Add line numbers, for profilers.")
CUPOLA_OPTION(device_code_optimize, Flag, "--dopt=on", "-opt=3|-opt=0", none,
              "Optimise, even with debug.")
CUPOLA_OPTION(ptxas_options, Texts, "--ptxas-options=", kRefused, none,
              "Options for the PTX assembler.")
CUPOLA_OPTION(max_register_count, Number, "--maxrregcount=", kRefused, none,
              "The most registers that a thread may use.")
CUPOLA_OPTION(ftz, Flag, "--ftz=true|--ftz=false", "-ftz=1|-ftz=0", none,
              "Flush subnormal floats to zero.")
CUPOLA_OPTION(prec_sqrt, Flag, "--prec-sqrt=true|--prec-sqrt=false", "-prec-sqrt=1|-prec-sqrt=0", none,
              "Round float square roots as IEEE 754 says. On by default.")
CUPOLA_OPTION(prec_div, Flag, "--prec-div=true|--prec-div=false", "-prec-div=1|-prec-div=0", none,
              "Round float divisions as IEEE 754 says. On by default.")
CUPOLA_OPTION(fma, Flag, "--fmad=true|--fmad=false", "-fma=1|-fma=0", none,
              "Fuse multiplies with adds. On by default.")
CUPOLA_OPTION(use_fast_math, Flag, "--use_fast_math", kRefused, none,
              "Trade floating-point accuracy for speed throughout.")
CUPOLA_OPTION(extra_device_vectorization, Flag, "--extra-device-vectorization", kRefused, none,
              "Vectorise more eagerly.")
CUPOLA_OPTION(link_time_optimization, Flag, "--dlink-time-opt", kIgnored, none,
              "Make LTO-IR, to be optimised when it is linked. The ltoir target implies it.")
CUPOLA_OPTION(gen_opt_lto, Flag, "--gen-opt-lto", kRefused, none,
              "Optimise the LTO-IR before it is written.")
CUPOLA_OPTION(define_macro, Macros, "--define-macro=", kRefused, none,
              "Macros, each as NAME or NAME=VALUE, or in Python as a (name, value) pair.")
CUPOLA_OPTION(undefine_macro, Texts, "--undefine-macro=", kRefused, none,
              "Macros to remove.")
CUPOLA_OPTION(include_path, Paths, "--include-path=", kRefused, reads_files,
              "Folders to search for headers, ahead of the toolkit's.")
CUPOLA_OPTION(use_bundled_headers, Flag, "--use-bundled-headers", kRefused, none,
              "Use the headers inside NVRTC 13.3 or later in place of the toolkit's.")
CUPOLA_OPTION(pre_include, Paths, "--pre-include=", kRefused, reads_files,
              "Headers to include ahead of the source.")
CUPOLA_OPTION(no_source_include, Flag, "--no-source-include", kRefused, none,
              "Do not search a file's own folder for its includes.")
CUPOLA_OPTION(std, Text, "--std=", kRefused, none,
              "The language standard, such as c++20. By default, c++17.")
CUPOLA_OPTION(builtin_move_forward, Flag, "--builtin-move-forward=true|--builtin-move-forward=false", kRefused, none,
              "Provide std::move and std::forward with no header. On by default.")
CUPOLA_OPTION(builtin_initializer_list, Flag, "--builtin-initializer-list=true|--builtin-initializer-list=false",
              kRefused, none, "Provide std::initializer_list with no header. On by default.")
CUPOLA_OPTION(disable_warnings, Flag, "--disable-warnings", kRefused, none,
              "Log no warnings.")
CUPOLA_OPTION(restrict, Flag, "--restrict", kRefused, none,
              "Promise that no two pointer parameters of a kernel overlap.")
CUPOLA_OPTION(device_as_default_execution_space, Flag, "--device-as-default-execution-space", kRefused, none,
              "Take unmarked functions and variables as __device__.")
CUPOLA_OPTION(device_int128, Flag, "--device-int128", kRefused, none,
              "Allow __int128.")
CUPOLA_OPTION(optimization_info, Text, "--optimization-info=", kRefused, none,
              "Log one kind of optimisation, such as inline.")
CUPOLA_OPTION(no_display_error_number, Flag, "--no-display-error-number", kRefused, none,
              "Leave the numbers out of warnings.")
CUPOLA_OPTION(diag_error, Numbers, "--diag-error=", kRefused, none,
              "Diagnostics, by number, to treat as errors.")
CUPOLA_OPTION(diag_suppress, Numbers, "--diag-suppress=", kRefused, none,
              "Diagnostics, by number, to hide.")
CUPOLA_OPTION(diag_warn, Numbers, "--diag-warn=", kRefused, none,
              "Diagnostics, by number, to treat as warnings.")
CUPOLA_OPTION(brief_diagnostics, Flag, "--brief-diagnostics=true|--brief-diagnostics=false", kRefused, none,
              "Leave the source line and caret out of diagnostics.")
CUPOLA_OPTION(time, Path, "--time=", kRefused, writes_files,
              "A CSV file to which the time of each phase is added.")
CUPOLA_OPTION(split_compile, Number, "--split-compile=", kRefused, none,
              "How many threads may optimise; 0 for one a processor.")
CUPOLA_OPTION(fdevice_syntax_only, Flag, "--fdevice-syntax-only", kRefused, none,
              "Only check the source. The result holds no kernels.")
CUPOLA_OPTION(minimal, Flag, "--minimal", kRefused, none,
              "Compile sooner by leaving out textures and the device runtime.")
CUPOLA_OPTION(no_cache, Flag, "--no-cache", kIgnored, none,
              "Compile afresh, and leave the automatic cache alone.")
CUPOLA_OPTION(fdevice_time_trace, Path, "--fdevice-time-trace=", kIgnored, writes_files,
              "A JSON file for a trace of the compiler's work.")
CUPOLA_OPTION(device_float128, Flag, "--device-float128", kIgnored, none,
              "Allow __float128.")
CUPOLA_OPTION(frandom_seed, Text, "--frandom-seed=", kIgnored, none,
              "A seed for generated names, to make the output repeatable.")
CUPOLA_OPTION(ofast_compile, Text, "--Ofast-compile=", kIgnored, none,
              "Trade the code's speed for the compiler's: 0, min, mid or max.")
CUPOLA_OPTION(pch, Flag, "--pch", kIgnored, reads_files,
              "Make and use precompiled headers automatically.")
CUPOLA_OPTION(create_pch, Path, "--create-pch=", kIgnored, writes_files,
              "A precompiled header to write.")
CUPOLA_OPTION(use_pch, Path, "--use-pch=", kIgnored, reads_files,
              "A precompiled header to use.")
CUPOLA_OPTION(pch_dir, Path, "--pch-dir=", kIgnored, reads_files,
              "The folder for precompiled headers.")
CUPOLA_OPTION(pch_verbose, Flag, "--pch-verbose=true|--pch-verbose=false", kIgnored, none,
              "Log why each precompiled header could not be used.")
CUPOLA_OPTION(pch_messages, Flag, "--pch-messages=true|--pch-messages=false", kIgnored, none,
              "Log when a precompiled header is made or used. On by default.")
CUPOLA_OPTION(instantiate_templates_in_pch, Flag,
              "--instantiate-templates-in-pch=true|--instantiate-templates-in-pch=false", kIgnored, none,
              "Keep template instances in the precompiled header. On by default.")
CUPOLA_OPTION(extra_sources, Sources, kIgnored, kIgnored, none,
              "More NVVM modules, each a name with its IR or bitcode.")
CUPOLA_OPTION(use_libdevice, Flag, kIgnored, kIgnored, none,
              "Give NVVM IR the functions of libdevice.")
CUPOLA_OPTION(numba_debug, Flag, "--numba-debug", "-numba-debug", none,
              "Shape debug information as Numba's debugger wants it.")
CUPOLA_OPTION(enable_tile, Flag, "--enable-tile", kRefused, none,
              "Allow tile functions and kernels. The tileir target implies it.")
CUPOLA_OPTION(tile_only, Flag, "--tile-only", kRefused, none,
              "Allow tile code, and compile nothing else.")
CUPOLA_OPTION(simt_only, Flag, "--simt-only", kRefused, none,
              "Allow tile code, and compile all but that.")
CUPOLA_OPTION(default_tile, Flag, "-default-tile", kRefused, none,
              "Take unmarked functions and variables as __tile__.")
CUPOLA_OPTION(diagnose_implicit_tile_var, Flag, "--diagnose-implicit-tile-var", kRefused, none,
              "With default_tile, report each variable that cannot be a tile variable.")
CUPOLA_OPTION(tile_preview, Text, "--tile-preview=", kRefused, none,
              "A preview feature of tile code to turn on, such as simt.")
CUPOLA_OPTION(fno_signed_zeros, Flag, "--fno-signed-zeros", kRefused, none,
              "Let the optimiser ignore the sign of zero.")
CUPOLA_OPTION(ffinite_math_only, Flag, "--ffinite-math-only", kRefused, none,
              "Let the optimiser assume that no value is infinite or NaN.")
CUPOLA_OPTION(jump_table_density, Number, "--jump-table-density=", kRefused, none,
              "The percentage of cases from which a switch becomes a table; 101 for never.")
CUPOLA_OPTION(device_stack_protector, Flag, "--device-stack-protector=true|--device-stack-protector=false",
              kRefused, none,
              "Guard the stack of functions that may overrun it.")
CUPOLA_OPTION(modify_stack_limit, Flag, "--modify-stack-limit=true|--modify-stack-limit=false", kRefused, none,
              "Raise the stack limit of the compiler's process while it runs. On by default.")
CUPOLA_OPTION(warn_reorder, Flag, "--Wreorder", kRefused, none,
              "Warn where members are initialised in another order than they are declared.")
CUPOLA_OPTION(warn_conversion, Flag, "--Wconversion", kRefused, none,
              "Warn of implicit conversions that may change a number.")
CUPOLA_OPTION(warning_as_error, Texts, "--warning-as-error=", kRefused, none,
              "Kinds of warning to treat as errors, such as all-warnings.")
CUPOLA_OPTION(fmax_errors, Number, "--fmax-errors=", kRefused, none,
              "Stop after this many errors.")
CUPOLA_OPTION(display_error_number, Flag, "--display-error-number", kRefused, none,
              "Give the numbers of warnings. On by default.")
CUPOLA_OPTION(utf_8, Flag, kIgnored, kIgnored, none,
              "Has no effect: on Linux the text is UTF-8 anyway.")
CUPOLA_OPTION(extra_options, Texts, kVerbatim, kVerbatim, writes_files,
              "More options for the compiler, each passed as it is. The result is not cached.")
// clang-format on
