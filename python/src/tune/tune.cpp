// What cupola.bench and cupola.autotune are made of.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "cupola/tune/autotune.hpp"
#include "interpreter/interpreter.hpp"
#include "launch/launch.hpp"
#include "launch/sized_arguments.hpp"

namespace cupola::python {
namespace {

using AnyObject = Typed<"typing.Any">;

/// `owner` has the methods `_shape`, `_expected` and `_show`. Its `_reference` may be None.
TuningHooks hooks_of(nb::handle owner, const nb::tuple& args) {
  TuningHooks hooks{.shape = [=](std::size_t candidate) -> std::optional<LaunchConfig> {
    const nb::object config = owner.attr("_shape")(candidate, args);
    if (config.is_none()) return std::nullopt;
    return expect<LaunchConfig>(config, "config");
  }};
  hooks.progress = [=](std::string_view stage, std::size_t done, std::size_t total) {
    // The library waits for its compiles without the GIL.
    if (const AcquireGil gil; gil) {
      try {
        owner.attr("_show")(stage, done, total);
      } catch (nb::python_error& error) {
        error.restore();
        throw ErrorAlreadySet();
      }
    }
  };
  if (owner.attr("_reference").is_none()) return hooks;
  hooks.reference = [=] {
    std::vector<StridedMemoryView> views;
    for (const nb::handle each : owner.attr("_expected")(args)) views.push_back(import_view(each, kLaterStream));
    return views;
  };
  return hooks;
}

ChosenStream stream_for(const SizedArguments& arguments, const std::optional<Stream>& named) {
  return named ? ChosenStream{named->ref(), named, true} : arguments.choose_stream();
}

void launch_tuned(const TunedKernel& self, const AnyObject& owner, const nb::tuple& args,
                  const std::optional<Stream>& named) {
  SizedArguments given("a tuned kernel", items_of(args));
  const ChosenStream stream = stream_for(given, named);
  const std::span<const Argument> arguments = given.finish(&stream.ref);
  auto best = self.recall(arguments, stream.ref);
  if (!best) best = self.choose(arguments, stream, hooks_of(owner, args));
  launch_with(stream, best->config, best->kernel, arguments);
}

TuningResults tune(const TunedKernel& self, const AnyObject& owner, const nb::tuple& args,
                   const std::optional<Stream>& named) {
  SizedArguments given("a tuned kernel", items_of(args));
  const ChosenStream stream = stream_for(given, named);
  return self.tune(given.finish(&stream.ref), stream, hooks_of(owner, args));
}

Timing time_function(const Typed<"collections.abc.Callable[[], object]">& function, const std::optional<Stream>& stream,
                     double warmup, double duration, bool flush_l2) {
  using Seconds = std::chrono::duration<double>;
  if (!PyCallable_Check(function.ptr()))
    refuse_type(function, "function", "a function that queues the work, such as a lambda");
  return bench([&] { function(); }, {stream, Seconds(warmup), Seconds(duration), flush_l2});
}

}  // namespace

void bind_tune(nb::module_& module) {
  bind_class<Timing>(module, "Timing", "The times of several runs of the same work, in seconds.", "use cupola.bench",
                     nullptr)
      .def_prop_ro("median", &Timing::median, "The time of a usual run.")
      .def_prop_ro("spread", &Timing::spread, "The interquartile range, within which the middle half of the runs lie.")
      .def_prop_ro("samples", &Timing::samples, "Each run's time, in order.")
      .def("quantile", &Timing::quantile, "share"_a, "The time that this share of the runs stayed within, from 0 to 1.")
      .def("__repr__", &Timing::string);
  module.def(
      "bench", time_function, "function"_a, nb::kw_only(), "stream"_a = nb::none(), "warmup"_a = 0.025,
      "duration"_a = 0.1, "flush_l2"_a = true,
      "Time the GPU work that `function()` queues, with events, over many calls.\n\n"
      "It runs for about `warmup` seconds untimed, and `duration` timed. With `flush_l2` each run starts with a\n"
      "cold L2 cache. Give `stream` only if another library queues the work on one that is not its current one.");

  nb::class_<TuningResults>(module, "_TuningResults")
      .def_ro("best", &TuningResults::best)
      .def_ro("was_stored", &TuningResults::was_stored)
      .def("trials",
           [](const TuningResults& self) {
             nb::list all;
             for (const auto& [outcome, median, spread, problem] : self.trials) {
               all.append(nb::make_tuple(static_cast<int>(outcome), median, spread, to_readable(problem)));
             }
             return all;
           })
      .def("table", [](const TuningResults& self,
                       const TunedKernel& tuned) { return to_readable(to_table(self, tuned.candidates())); })
      .def("html", [](const TuningResults& self, const TunedKernel& tuned) {
        return to_readable(to_html(self, tuned.candidates()));
      });

  nb::class_<TunedKernel>(module, "_TunedKernel")
      .def(
          "__init__",
          [](TunedKernel* self, const ModuleKernel& kernel, std::vector<Candidate> candidates, bool check,
             std::optional<double> rtol, std::optional<double> atol, bool store, std::string label,
             bool check_variables) {
            new (self) TunedKernel(kernel, std::move(candidates),
                                   {check, rtol, atol, store, std::move(label), check_variables});
          },
          "kernel"_a, "candidates"_a, "check"_a, "rtol"_a.none(), "atol"_a.none(), "store"_a, "label"_a,
          "check_variables"_a)
      .def("launch", launch_tuned, "owner"_a, "args"_a, "stream"_a.none())
      .def("tune", tune, "owner"_a, "args"_a, "stream"_a.none())
      .def("kernel_of", &TunedKernel::kernel_of)
      .def("results", &TunedKernel::results);
  module.def("_as_module_kernel", [](const AnyKernel& kernel) {
    if (const auto* all = instance_of<ModuleKernel>(kernel)) return *all;
    const auto origin = origin_of(expect<Kernel>(kernel, "kernel"));
    if (!origin) throw TypeError("autotune takes a kernel from cupola.module or cupola.kernel");
    return ModuleKernel(origin->first, origin->second);
  });
}

}  // namespace cupola::python
