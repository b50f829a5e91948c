#pragma once

// The casters of a LaunchConfig's less usual fields.

#include "binding/enums.hpp"
#include "launch/launch.hpp"

CUPOLA_STR_ENUM("cupola.core.typing", "AccessProperty", cupola::AccessProperty, normal, streaming, persisting);
CUPOLA_STR_ENUM("cupola.core.typing", "MemSyncDomain", cupola::MemSyncDomain, standard, remote);
CUPOLA_STR_ENUM("cupola.core.typing", "ClusterSizeMode", cupola::ClusterSizeMode, require_portable, allow_non_portable);
CUPOLA_STR_ENUM("cupola.core.typing", "SharedMemoryMode", cupola::SharedMemoryMode, require_portable,
                allow_non_portable, allow_oversized, prefer_oversized);

template <>
struct nanobind::detail::type_caster<cupola::MemSyncDomainMap> : cupola::python::Caster<cupola::MemSyncDomainMap> {
  static constexpr auto Name = const_name("tuple[int, int]");
  static cupola::MemSyncDomainMap read(handle source, const char* what);
  static object write(const cupola::MemSyncDomainMap& map) { return nb::make_tuple(map.standard, map.remote); }
};

namespace cupola::python {

void bind_launch_attributes(nb::module_& module);

}  // namespace cupola::python
