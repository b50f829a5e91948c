#pragma once

// What each of the three modules binds.

#include <Python.h>

#include <cupola/cupola.hpp>
#include <cupola/support/host.hpp>
#include <stdexcept>

namespace functions {

template <class T>
T echo(const T& value) {
  return value;
}

inline std::optional<cupola::Buffer> held;

inline void hold(const cupola::Buffer& buffer) { held = buffer; }

inline cupola::Buffer give_back() {
  cupola::Buffer buffer = held.value();
  held.reset();
  return buffer;
}

inline cupola::Buffer copy(const cupola::Buffer& buffer, const cupola::Stream& stream) { return buffer.clone(stream); }

inline cupola::Stream closed_stream(const cupola::Device& device) {
  cupola::Stream stream = device.create_stream();
  stream.close();
  return stream;
}

inline void interrupt() {
  PyErr_SetInterrupt();
  cupola::check_interrupt();
}

inline void throw_own() { throw std::out_of_range("not Cupola's"); }

/// For a binding library's module.
template <class Module>
void define(Module& module) {
  module.def("device", echo<cupola::Device>);
  module.def("context", echo<cupola::Context>);
  module.def("stream", echo<cupola::Stream>);
  module.def("event", echo<cupola::Event>);
  module.def("buffer", echo<cupola::Buffer>);
  module.def("kernel", echo<cupola::Kernel>);
  module.def("hold", hold);
  module.def("give_back", give_back);
  module.def("copy", copy);
  module.def("closed_stream", closed_stream);
  module.def("interrupt", interrupt);
  module.def("throw_own", throw_own);
  module.def("either", echo<cupola::Event>);
  module.def("either", echo<cupola::Buffer>);
  module.def("several", echo<std::vector<cupola::Buffer>>);
}

}  // namespace functions
