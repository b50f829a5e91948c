#include <nanobind/nanobind.h>
#include <nanobind/stl/vector.h>

#include <cupola/nanobind.hpp>

#include "functions.hpp"

NB_MODULE(with_nanobind, module) {
  cupola::init_nanobind();
  functions::define(module);
}
