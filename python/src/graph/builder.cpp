#include <nanobind/stl/vector.h>

#include <climits>

#include "graph/graph.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {
namespace {

/// A Python GraphBuilder.
struct Builder : GraphBuilder {
  explicit Builder(GraphBuilder builder) noexcept : GraphBuilder(std::move(builder)) {}

  /// The Python object of its stream.
  std::shared_ptr<void> stream_object;
  /// The `with` blocks that it is in.
  std::vector<std::shared_ptr<CaptureScope>> scopes;
};

using Self = nb::typed<nb::object, Builder>;
using Builders = nb::typed<nb::tuple, Builder, nb::ellipsis>;

Builder& builder_of(nb::handle self) { return const_cast<Builder&>(expect<Builder>(self, "each builder")); }

CaptureMode to_mode(nb::handle mode) {
  if (mode.equal(nb::str("global"))) return CaptureMode::global;
  if (mode.equal(nb::str("thread_local"))) return CaptureMode::thread_only;
  if (mode.equal(nb::str("relaxed"))) return CaptureMode::relaxed;
  throw ValueError(
      concat("the build mode must be 'global', 'thread_local' or 'relaxed', not ", nb::repr(mode).c_str()));
}

Builder on_stream(nb::handle stream, CaptureMode mode = CaptureMode::relaxed) {
  Builder builder(GraphBuilder(to_stream(stream), mode));
  if (instance_of<Stream>(stream)) builder.stream_object = keep(stream);
  return builder;
}

nb::typed<nb::object, Stream> stream_of(Builder& self) {
  const Stream stream = self.stream();
  if (!self.stream_object || instance_of<Stream>(kept(self.stream_object))->is_closed())
    self.stream_object = keep(nb::cast(stream));
  return kept(self.stream_object);
}

/// Copies, and a `with` around this, must not keep the capture going.
void close(Builder& self) {
  const Builder last(self);
  self.close();
  self.stream_object.reset();
  if (!last.is_closed() && !last.is_join_required()) last.abandon();
}

nb::list to_list(const std::vector<GraphBuilder>& builders) {
  nb::list list;
  for (const GraphBuilder& builder : builders) list.append(Builder(builder));
  return list;
}

Builders split(nb::handle self, nb::handle count) {
  nb::list builders = to_list(builder_of(self).split(to_integer(count, "count", 0, INT_MAX)));
  builders[0] = self;
  return nb::tuple(builders);
}

Self join(const nb::args& given) {
  std::vector<GraphBuilder> builders;
  for (const nb::handle each : given) builders.push_back(builder_of(each));
  const std::size_t root = GraphBuilder::join(builders);
  for (std::size_t i = 0; i < builders.size(); ++i) {
    if (builders[i].is_closed()) close(builder_of(given[i]));
  }
  return nb::borrow(given[root]);
}

void leave(Builder& self, nb::handle error_type, const nb::args& /*rest*/) {
  if (self.scopes.empty()) return;
  const auto scope = std::move(self.scopes.back());
  self.scopes.pop_back();
  if (error_type.is_none()) scope->finish();
}

void bind_conditionals(nb::class_<Builder>& type) {
  type.def(
          "create_condition",
          [](const Builder& self, nb::handle value) { return self.create_condition(to_default_value(value)); },
          "default_value"_a = nb::none(),
          "A condition for one conditional. Each launch starts it at `default_value`, if given.")
      .def(
          "if_then",
          [](const Builder& self, nb::handle condition) { return Builder(self.if_then(to_condition(condition))); },
          "condition"_a, "Add a branch that runs if the condition is not 0, and return its builder.")
      .def(
          "if_else",
          [](const Builder& self, nb::handle condition) -> nb::typed<nb::tuple, Builder, Builder> {
            const auto [then, otherwise] = self.if_else(to_condition(condition));
            return nb::tuple(to_list({then, otherwise}));
          },
          "condition"_a, "Add two branches, of which the second runs if the condition is 0, and return their builders.")
      .def(
          "while_loop",
          [](const Builder& self, nb::handle condition) { return Builder(self.while_loop(to_condition(condition))); },
          "condition"_a, "Add a loop that repeats until the condition is 0, and return its body's builder.")
      .def(
          "switch",
          [](const Builder& self, nb::handle condition, nb::handle count) -> Builders {
            return nb::tuple(to_list(self.switch_on(to_condition(condition), to_branch_count(count))));
          },
          "condition"_a, "count"_a,
          "Add `count` branches, of which the condition numbers one, and return their builders.");
}

}  // namespace

GraphDefinition to_definition(nb::handle source, const char* name) {
  if (const GraphDefinition* definition = instance_of<GraphDefinition>(source)) return *definition;
  const Builder* builder = instance_of<Builder>(source);
  if (!builder) throw TypeError(concat(name, " must be a GraphBuilder or GraphDefinition, not ", class_name(source)));
  if (!builder->has_ended())
    throw ValueError(concat(name, " has not finished building; call its end_building() first"));
  return builder->definition();
}

void bind_builder(nb::module_& module) {
  nb::class_<Builder> type(
      module, "GraphBuilder", nb::is_weak_referenceable(),
      "Makes a graph from the work queued in a stream, and can be given wherever a stream is taken.\n\n"
      "`with builder:` begins and ends the capture, and takes the launches that name no stream.");
  type.def("__init__", [](nb::handle /*self*/) {
    PyErr_SetString(
        PyExc_NotImplementedError,
        "GraphBuilder cannot be constructed directly; use capture(), or create_graph_builder() of a Device or Stream");
    throw nb::python_error();
  });
  forbid_pickling(type, "it belongs to this process");
  def_picture(type);
  bind_conditionals(type);
  type.def(
          "begin_building",
          [](nb::handle self, nb::handle mode) -> Self {
            builder_of(self).share();
            builder_of(self).begin_building(to_mode(mode));
            return nb::borrow(self);
          },
          "mode"_a.none() = "relaxed",
          "Start the capture. 'global' or 'thread_local' forbids unsafe calls meanwhile, in all threads or in this "
          "one.")
      .def(
          "end_building",
          [](nb::handle self) -> Self {
            builder_of(self).end_building();
            return nb::borrow(self);
          },
          "End the capture. If that fails, the graph is lost but the stream can be used.")
      .def("__enter__",
           [](nb::handle self) -> Self {
             auto scope = std::make_shared<CaptureScope>(builder_of(self));
             builder_of(self).scopes.push_back(std::move(scope));
             return nb::borrow(self);
           })
      .def("__exit__", leave, "error_type"_a.none(), "rest"_a)
      .def(
          "complete", [](const Builder& self, nb::handle options) { return self.complete(complete_options(options)); },
          "options"_a = nb::none(), "Make an executable Graph of what was captured.")
      .def("close", close, "Let go of it, and abandon its capture if that is running.")
      .def("split", split, "count"_a, "This builder and `count - 1` new ones, whose work may run side by side.")
      .def_static("join", join, "graph_builders"_a,
                  "Make one of the builders wait for the others, close those, and return it.")
      .def(
          "embed",
          [](const Builder& self, nb::handle child) {
            const node::Child work{to_definition(child, "child")};
            if (!self.is_building()) throw ValueError("a graph can be embedded only in a builder that is being built");
            self.add(work);
          },
          "child"_a, "Add a copy of a finished builder's graph, or of a definition.")
      .def(
          "callback",
          [](const Builder& self, nb::handle function, nb::handle data) { self.add(to_callback(function, data)); },
          "fn"_a, nb::kw_only(), "user_data"_a = nb::none(), "Add a call on the host, given as to GraphNode.callback.")
      .def(
          "debug_dot_print",
          [](const Builder& self, nb::handle path, nb::handle options) {
            debug_dot_print(self.definition(), path, options);
          },
          "path"_a, "options"_a = nb::none(), "Write the driver's own DOT file of the finished graph.")
      .def(
          "to_dot", [](const Builder& self) { return self.definition().to_dot(); },
          "A picture of the finished graph, in Graphviz's DOT language.")
      .def_prop_ro(
          "graph_definition", [](const Builder& self) { return self.definition(); },
          "The graph, once the capture has ended. A conditional's body has one before it begins too.")
      .def_prop_ro("stream", stream_of, "The stream that it captures.")
      .def_prop_ro(
          "is_closed", [](const Builder& self) { return self.is_closed(); }, "Whether it has been closed or joined.")
      .def_prop_ro(
          "is_building", [](const Builder& self) { return self.is_building(); }, "Whether the capture is running.")
      .def_prop_ro(
          "is_join_required", [](const Builder& self) { return !self.is_closed() && self.is_join_required(); },
          "Whether it came from split(), and must be joined before the capture ends.")
      .def("__cuda_stream__",
           [](const Builder& self) { return nb::typed<nb::tuple, int, int>(nb::make_tuple(0, self.stream().id())); })
      .def("__repr__", [](const Builder& self) {
        return self.is_closed() ? "<GraphBuilder closed>"
                                : concat("<GraphBuilder stream=", hex(self.stream().id()), ">");
      });

  accept_as_stream([](nb::handle object) {
    const Builder* builder = instance_of<Builder>(object);
    return builder ? std::optional(builder->stream()) : std::nullopt;
  });
  extend<Device>().def(
      "create_graph_builder", [](const Device& self) { return Builder(GraphBuilder(self)); },
      "A GraphBuilder with a new stream on this GPU.");
  extend<Stream>().def(
      "create_graph_builder", [](nb::handle self) { return on_stream(self); },
      "A GraphBuilder that will capture this stream.");
  module.def(
      "capture",
      [](nb::handle stream, nb::handle mode) {
        return stream.is_none() ? Builder(GraphBuilder(Device::current(), to_mode(mode)))
                                : on_stream(stream, to_mode(mode));
      },
      "stream"_a = nb::none(), nb::kw_only(), "mode"_a = "relaxed",
      "A GraphBuilder for a `with` block, which captures `stream` or a new one on the current GPU.");
}

}  // namespace cupola::python
