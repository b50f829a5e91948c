#pragma once

#include <algorithm>
#include <cstdint>

namespace cupola {

/// What a kernel's PTX does with one of its parameters.
struct ParameterUse {
  /// What the value serves as. Each role includes those before it.
  enum class Role : std::uint8_t {
    /// At most it is compared with null.
    unused,
    number,
    /// It is part of an address, where it may be the base or an offset in bytes.
    address_part,
    /// It is the base of an address.
    address,
  };
  /// Whether memory is changed through it.
  enum class Store : std::uint8_t {
    none,
    /// It may reach a store's address, or code that the PTX does not show.
    possible,
    /// It is the base of a store's address.
    certain,
  };

  Role role = Role::unused;
  Store store = Store::none;

  /// Adds what another build of the same kernel does.
  void include(const ParameterUse& other) noexcept {
    role = std::max(role, other.role);
    store = std::max(store, other.store);
  }

  friend bool operator==(const ParameterUse&, const ParameterUse&) = default;
};

}  // namespace cupola
