#include <pybind11/stl.h>

#include <cupola/pybind11.hpp>

#include "functions.hpp"

PYBIND11_MODULE(with_pybind11, module) {
  cupola::init_pybind11();
  functions::define(module);
}
