#pragma once

// What the guards share. Each quirk of a cuFile version is named here.

#include <map>
#include <mutex>
#include <optional>

#include "api/cufile.hpp"
#include "cupola/support/host.hpp"
#include "io/cufile/configuration.hpp"
#include "support/variables.hpp"

namespace cupola::io::cufile {

/// Before it, cuFile cannot open without a driver, and takes at most 32 threads.
inline constexpr Version kFirstWithoutDriver{1, 16};
/// Before it, queries and setters open cuFile by themselves, and statistics per GPU need the topology.
inline constexpr Version kFirstWithPlainQueries{1, 17};
/// From it, direct reads are 16 MiB by default, and the basic statistics have 14 more counters.
inline constexpr Version kFirstWithVectors{1, 19};

/// Serialises opening, closing and configuring. It refuses in a forked child, where cuFile's threads are gone.
class Guard {
 public:
  struct State {
    /// What has been set since the last open.
    std::map<std::string_view, Value> staged;
    /// How many of the opens belong to sessions.
    long sessions = 0;
    /// Whether the open skipped the topology. cuFile's getter does not know where the environment said so.
    bool skipped_topology = false;
    /// Why cuFile cannot be called again, or "".
    std::string broken;
  };

  Guard();
  State* operator->() const noexcept { return &state_; }

 private:
  VariableSnapshot variables_;
  Blocking blocking_;
  std::unique_lock<std::mutex> lock_;
  State& state_;
};

/// `get`, for a caller that holds the guard.
Value current_value(const Guard& guard, const Parameter& row);

/// Opens cuFile unless it is open, for a call that would otherwise do so unguarded.
void ensure_open();
/// Likewise for a query or a setter, in the versions where those open it.
void prepare_query();

/// Refuses the statistics that this version crashes on.
void check_statistics_level(const Guard& guard, std::uint64_t level, const char* call);
/// Fills in CUfileStatsLevel1_t, 2 or 3 as Cupola's headers lay them out, whatever the library's version.
void read_statistics(int level, void* out);

[[noreturn]] inline void fail(CUfileOpError code, const char* call, std::string_view detail) {
  api::throw_status(CUfileError_t{code, CUDA_SUCCESS}, call, detail);
}

/// Keeps cuFile open for an object that depends on it.
class Session {
 public:
  Session();
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
};

}  // namespace cupola::io::cufile
