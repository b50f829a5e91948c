#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "io/engine/footprint.hpp"

namespace cupola::io {

class TransferState;

/// Who hears of a transfer's failure, besides whoever waits for it.
struct Reporting {
  /// The File that started it, whose `sync` does. Null once that has gone.
  const void* file = nullptr;
  /// Whether the caller has no Transfer to wait for, so that the File's next transfer does too.
  bool unattended = false;
};

/// The transfers under way in this process, in the order of their calls. One starts when every earlier one that it
/// conflicts with has ended. Failures stay here until someone has been told of them.
class Scheduler {
 public:
  using Transfers = std::vector<std::shared_ptr<TransferState>>;

  static Scheduler& instance();

  void add(const std::shared_ptr<TransferState>& transfer, Footprint footprint, Reporting reporting);
  /// Gives false if the transfer may start now. Otherwise `start` is called once it may, or once it is cancelled, and
  /// must make no CUDA call. It need not wait for transfers that are already in `sequence`.
  bool defer(const TransferState& transfer, std::function<void()> start, const void* sequence = nullptr);
  /// Notes that the transfer has been put in a sequence that runs in order by itself, such as a stream.
  void note_queued(const TransferState& transfer, const void* sequence);
  void note_cancelled(const TransferState& transfer);
  /// Starts the transfers that waited only for this one.
  void note_ended(const TransferState& transfer);
  void remove(const TransferState& transfer, bool failed);

  /// Those under way on a file, whichever File started them.
  Transfers on(FileId file, bool writes_only);
  /// Those that a File has left under way, and its failures, in the order of the calls.
  Transfers started_by(const void* file);
  Transfers unattended_failures(const void* file);
  /// Every transfer that has outlived its call, and is under way or has failed.
  Transfers detached();
  /// Lets go of the failures that a File can no longer report.
  void forget(const void* file);

 private:
  struct Entry {
    std::shared_ptr<TransferState> transfer;
    Footprint footprint;
    Reporting reporting;
    bool ended = false;
    const void* sequence = nullptr;
    /// Set while it waits, with the sequence that it will join.
    std::function<void()> start;
    const void* joins = nullptr;
    /// Each waits for one transfer at a time, the latest, so a long chain costs no more than its length.
    std::vector<std::uint64_t> followers;
  };

  struct Failure {
    std::weak_ptr<TransferState> transfer;
    /// Null once its File has gone. A Transfer may still report it.
    std::shared_ptr<TransferState> kept;
    Reporting reporting;
  };

  using Entries = std::map<std::uint64_t, Entry>;

  /// Makes `entry` follow the latest transfer before `limit` that it must wait for, and gives that one, or null.
  std::shared_ptr<TransferState> follow_latest(Entries::iterator entry, Entries::iterator limit);
  /// Takes out the failures that have been reported, for the caller to drop outside the lock.
  Transfers take_reported();

  std::mutex mutex_;
  Entries entries_;
  std::map<std::uint64_t, Failure> failures_;
};

}  // namespace cupola::io
