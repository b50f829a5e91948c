#include "graph/graph.hpp"

namespace cupola::python {

/// A Python GraphBuilder.
struct Builder : GraphBuilder {
  /// The Python object of its stream.
  std::shared_ptr<void> stream_object;
  /// The `with` blocks that it is in.
  std::vector<std::shared_ptr<CaptureScope>> scopes;
};

}  // namespace cupola::python

template <>
struct nanobind::detail::type_caster<cupola::GraphBuilder> : cupola::python::Caster<cupola::GraphBuilder> {
  static constexpr auto Name = const_name<cupola::python::Builder>();
  static object write(const cupola::GraphBuilder& builder) { return nb::cast(cupola::python::Builder{builder}); }
};

template <>
struct nanobind::detail::type_caster<cupola::CaptureMode> : cupola::python::Caster<cupola::CaptureMode> {
  static constexpr auto Name = const_name("typing.Literal['global', 'thread_local', 'relaxed']");
  static cupola::CaptureMode read(handle mode, const char* /*what*/) {
    if (mode.equal(str("global"))) return cupola::CaptureMode::global;
    if (mode.equal(str("thread_local"))) return cupola::CaptureMode::thread_only;
    if (mode.equal(str("relaxed"))) return cupola::CaptureMode::relaxed;
    throw cupola::ValueError(cupola::concat("the build mode must be 'global', 'thread_local' or 'relaxed', not ",
                                            cupola::python::repr_of(mode)));
  }
};

namespace cupola::python {
namespace {

Builder make_builder(const std::optional<Typed<"Stream | cupola.core.typing.IsStreamType">>& stream, CaptureMode mode) {
  if (!stream) return {GraphBuilder(Device::current(), mode)};
  return {GraphBuilder(from_python<Stream>(*stream, "stream"), mode),
          instance_of<Stream>(*stream) ? keep(*stream) : nullptr};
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

Builder& begin_building(Builder& self, CaptureMode mode) {
  self.begin_building(mode);
  return self;
}

Builder& end_building(Builder& self) {
  self.end_building();
  return self;
}

Builder& enter(Builder& self) {
  auto scope = std::make_shared<CaptureScope>(self);
  self.scopes.push_back(std::move(scope));
  return self;
}

void leave(Builder& self, nb::handle error_type, const nb::args& /*rest*/) {
  if (self.scopes.empty()) return;
  const auto scope = std::move(self.scopes.back());
  self.scopes.pop_back();
  if (error_type.is_none()) scope->finish();
}

nb::typed<nb::tuple, Builder, nb::ellipsis> split(nb::pointer_and_handle<Builder> self, Count<"count"> count) {
  nb::list builders(nb::cast(self.p->split(count)));
  builders[0] = self.h;
  return nb::tuple(builders);
}

nb::typed<nb::object, Builder> join_builders(const nb::args& given) {
  std::vector<GraphBuilder> builders;
  for (const nb::handle each : given) builders.push_back(expect<Builder>(each, "each builder"));
  const std::size_t root = GraphBuilder::join(builders);
  for (std::size_t i = 0; i < builders.size(); ++i) {
    if (builders[i].is_closed()) close(*instance_of<Builder>(given[i]));
  }
  return nb::borrow(given[root]);
}

void embed(const Builder& self, const Arg<"child", Source>& child) {
  if (!self.is_building()) throw ValueError("a graph can be embedded only in a builder that is being built");
  self.add(to_child(child));
}

void callback(const Builder& self, const HostFunction& function, const std::optional<FillValue>& user_data) {
  self.add(to_callback(function, user_data));
}

void write_dot(const Builder& self, const Arg<"path", std::filesystem::path>& path,
               const std::optional<DebugOptions>& options) {
  debug_dot_print(self.definition(), path, options);
}

void bind_conditionals(nb::class_<Builder>& type) {
  const auto create = [](const Builder& self, DefaultValue value) { return self.create_condition(value); };
  const auto switch_on = [](const Builder& self, GraphCondition condition, Arg<"count", unsigned> count) {
    return nb::typed<nb::tuple, Builder, nb::ellipsis>(to_tuple(self.switch_on(condition, count)));
  };
  type.def("create_condition", create, "default_value"_a = nb::none(),
           "A condition for one conditional. Each launch starts it at `default_value`, if given.")
      .def("if_then", &Builder::if_then, "condition"_a,
           "Add a branch that runs if the condition is not 0, and return its builder.")
      .def("if_else", &Builder::if_else, "condition"_a,
           "Add two branches, of which the second runs if the condition is 0, and return their builders.")
      .def("while_loop", &Builder::while_loop, "condition"_a,
           "Add a loop that repeats until the condition is 0, and return its body's builder.")
      .def("switch", switch_on, "condition"_a, "count"_a,
           "Add `count` branches, of which the condition numbers one, and return their builders.");
}

}  // namespace

void bind_builder(nb::module_& module) {
  nb::class_<Builder> type(
      module, "GraphBuilder", nb::is_weak_referenceable(),
      "Makes a graph from the work queued in a stream, and can be given wherever a stream is taken.\n\n"
      "`with builder:` begins and ends the capture, and takes the launches that name no stream.");
  type.def("__init__", [](nb::handle /*self*/) {
    // That is NotImplementedError, as in cuda.core.
    throw UnsupportedNodeError("GraphBuilder cannot be constructed directly; use capture() or create_graph_builder()");
  });
  forbid_pickling(type, "it belongs to this process");
  bind_conditionals(type);
  const auto to_dot = [](const Builder& self) { return self.definition().to_dot(); };
  const auto must_join = [](const Builder& self) { return !self.is_closed() && self.is_join_required(); };
  type.def("begin_building", begin_building, nb::rv_policy::none, "mode"_a.none() = "relaxed",
           "Start the capture. 'global' or 'thread_local' forbids unsafe calls meanwhile, in all threads or in this.")
      .def("end_building", end_building, nb::rv_policy::none,
           "End the capture. If that fails, the graph is lost but the stream can be used.")
      .def("__enter__", enter, nb::rv_policy::none)
      .def("__exit__", leave, "error_type"_a.none(), "rest"_a)
      .def("complete", &Builder::complete, "options"_a = nb::none(), "Make an executable Graph of what was captured.")
      .def("close", close, "Let go of it, and abandon its capture if that is running.")
      .def("split", split, "count"_a, "This builder and `count - 1` new ones, whose work may run side by side.")
      .def_static("join", join_builders, "graph_builders"_a,
                  nb::sig("def join(*graph_builders: GraphBuilder) -> GraphBuilder"),
                  "Make one of the builders wait for the others, close those, and return it.")
      .def("embed", embed, "child"_a, "Add a copy of a finished builder's graph, or of a definition.")
      .def("callback", callback, "fn"_a, nb::kw_only(), "user_data"_a = nb::none(),
           "Add a call on the host, given as to GraphNode.callback.")
      .def("debug_dot_print", write_dot, "path"_a, "options"_a = nb::none(),
           "Write the driver's own DOT file of the finished graph.")
      .def("to_dot", to_dot, "A picture of the finished graph, in Graphviz's DOT language.")
      .def("_repr_svg_", picture)
      .def_prop_ro("graph_definition", &Builder::definition,
                   "The graph, once the capture has ended. A conditional's body has one before it begins too.")
      .def_prop_ro("stream", stream_of, "The stream that it captures.")
      .def_prop_ro("is_closed", &Builder::is_closed, "Whether it has been closed or joined.")
      .def_prop_ro("is_building", &Builder::is_building, "Whether the capture is running.")
      .def_prop_ro("is_join_required", must_join, "Whether it came from split(), and must be joined before the end.")
      .def("__cuda_stream__", [](const Builder& self) { return std::pair(0, self.stream().id()); })
      .def("__repr__", [](const Builder& self) {
        return concat("<GraphBuilder ", self.is_closed() ? "closed" : concat("stream=", hex(self.stream().id())), ">");
      });

  accept_as_stream([](nb::handle object) {
    const Builder* builder = instance_of<Builder>(object);
    return builder ? std::optional(builder->stream()) : std::nullopt;
  });
  const auto on_device = [](const Device& self) { return GraphBuilder(self); };
  const auto on_stream = [](nb::handle self) { return make_builder(nb::borrow(self), CaptureMode::relaxed); };
  extend<Device>().def("create_graph_builder", on_device, "A GraphBuilder with a new stream on this GPU.");
  extend<Stream>().def("create_graph_builder", on_stream, "A GraphBuilder that will capture this stream.");
  bind_host_launch(module);
  module.def("capture", make_builder, "stream"_a = nb::none(), nb::kw_only(), "mode"_a = "relaxed",
             "A GraphBuilder for a `with` block, which captures `stream` or a new one on the current GPU.");
}

}  // namespace cupola::python

cupola::python::Source nanobind::detail::type_caster<cupola::python::Source>::read(handle source, const char* what) {
  using namespace cupola;
  using namespace cupola::python;
  if (const auto* definition = instance_of<GraphDefinition>(source)) return {*definition};
  const Builder* builder = instance_of<Builder>(source);
  if (!builder) refuse_type(source, what, "a GraphBuilder or GraphDefinition");
  if (builder->has_ended()) return {builder->definition()};
  throw ValueError(cupola::concat(what, " has not finished building; call its end_building() first"));
}
