#include <algorithm>
#include <cstring>

#include "cupola/support/text.hpp"
#include "io/cufile/driver.hpp"

namespace cupola::io::cufile {
namespace {

/// The calls take no size, and their structs grow under one soname.
constexpr std::size_t kBufferBytes = 16 * sizeof(CUfileStatsLevel3_t);
constexpr std::size_t kVectorCounters = 14;
static_assert(offsetof(CUfileStatsLevel1_t, readv_ops) + kVectorCounters * 8 == sizeof(CUfileStatsLevel1_t),
              "a change of the layout needs a case in read_statistics");

void add(Counters& counters, const std::string& name, std::uint64_t value) { counters[name] = value; }

void add(Counters& counters, const std::string& name, const CUfileOpCounter_t& value) {
  counters[name + "_ok"] = value.ok;
  counters[name + "_err"] = value.err;
}

#define COUNT(field) add(counters, #field, from.field)

// clang-format off
Counters name_fields(const CUfileStatsLevel1_t& from) {
  Counters counters;
  COUNT(read_ops); COUNT(write_ops); COUNT(hdl_register_ops); COUNT(hdl_deregister_ops); COUNT(buf_register_ops);
  COUNT(buf_deregister_ops); COUNT(read_bytes); COUNT(write_bytes); COUNT(read_bw_bytes_per_sec);
  COUNT(write_bw_bytes_per_sec); COUNT(read_lat_avg_us); COUNT(write_lat_avg_us); COUNT(read_ops_per_sec);
  COUNT(write_ops_per_sec); COUNT(read_lat_sum_us); COUNT(write_lat_sum_us); COUNT(batch_submit_ops);
  COUNT(batch_complete_ops); COUNT(batch_setup_ops); COUNT(batch_cancel_ops); COUNT(batch_destroy_ops);
  COUNT(batch_enqueued_ops); COUNT(batch_posix_enqueued_ops); COUNT(batch_processed_ops);
  COUNT(batch_posix_processed_ops); COUNT(batch_nvfs_submit_ops); COUNT(batch_p2p_submit_ops);
  COUNT(batch_aio_submit_ops); COUNT(batch_iouring_submit_ops); COUNT(batch_mixed_io_submit_ops);
  COUNT(batch_total_submit_ops); COUNT(batch_read_bytes); COUNT(batch_write_bytes); COUNT(batch_read_bw_bytes);
  COUNT(batch_write_bw_bytes); COUNT(batch_submit_lat_avg_us); COUNT(batch_completion_lat_avg_us);
  COUNT(batch_submit_ops_per_sec); COUNT(batch_complete_ops_per_sec); COUNT(batch_submit_lat_sum_us);
  COUNT(batch_completion_lat_sum_us); COUNT(last_batch_read_bytes); COUNT(last_batch_write_bytes);
  COUNT(readv_ops); COUNT(writev_ops); COUNT(readv_bytes); COUNT(writev_bytes); COUNT(readv_bw_bytes_per_sec);
  COUNT(writev_bw_bytes_per_sec); COUNT(readv_lat_avg_us); COUNT(writev_lat_avg_us); COUNT(readv_ops_per_sec);
  COUNT(writev_ops_per_sec); COUNT(readv_lat_sum_us); COUNT(writev_lat_sum_us);
  return counters;
}

Counters name_fields(const CUfilePerGpuStats_t& from) {
  Counters counters;
  COUNT(read_bytes); COUNT(read_bw_bytes_per_sec); COUNT(read_utilization); COUNT(read_duration_us);
  COUNT(n_total_reads); COUNT(n_p2p_reads); COUNT(n_nvfs_reads); COUNT(n_posix_reads); COUNT(n_unaligned_reads);
  COUNT(n_dr_reads); COUNT(n_sparse_regions); COUNT(n_inline_regions); COUNT(n_reads_err); COUNT(writes_bytes);
  COUNT(write_bw_bytes_per_sec); COUNT(write_utilization); COUNT(write_duration_us); COUNT(n_total_writes);
  COUNT(n_p2p_writes); COUNT(n_nvfs_writes); COUNT(n_posix_writes); COUNT(n_unaligned_writes); COUNT(n_dr_writes);
  COUNT(n_writes_err); COUNT(n_mmap); COUNT(n_mmap_ok); COUNT(n_mmap_err); COUNT(n_mmap_free); COUNT(reg_bytes);
  return counters;
}
// clang-format on

#undef COUNT

}  // namespace

void check_statistics_level(const Guard& guard, std::uint64_t level, const char* call) {
  if (level < 3 || version() >= kFirstWithPlainQueries) return;
  if (std::get<bool>(current_value(guard, parameter("skip_topology_detection")))) {
    fail(CU_FILE_INVALID_VALUE, call,
         concat("cuFile ", version(), " crashes on statistics of level 3 while skip_topology_detection is on"));
  }
}

void read_statistics(int level, void* out) {
  const Guard guard;
  std::vector<std::uint64_t> buffer(kBufferBytes / sizeof(std::uint64_t));
  if (level == 1) api::cuFileGetStatsL1(reinterpret_cast<CUfileStatsLevel1_t*>(buffer.data()));
  if (level == 2) api::cuFileGetStatsL2(reinterpret_cast<CUfileStatsLevel2_t*>(buffer.data()));
  if (level == 3) api::cuFileGetStatsL3(reinterpret_cast<CUfileStatsLevel3_t*>(buffer.data()));
  if (version() < kFirstWithVectors) {
    // The counters that it lacks end the basic struct, and so shift all that follows it.
    buffer.insert(buffer.begin() + offsetof(CUfileStatsLevel1_t, readv_ops) / sizeof(std::uint64_t), kVectorCounters,
                  0);
  }
  constexpr std::array sizes{sizeof(CUfileStatsLevel1_t), sizeof(CUfileStatsLevel2_t), sizeof(CUfileStatsLevel3_t)};
  std::memcpy(out, buffer.data(), sizes.at(level - 1));
}

void start_statistics(int level) {
  check_limits({1, 3}, std::max(level, 0), "the level of statistics");
  const Guard guard;
  if (api::cuFileUseCount.unchecked() == 0)
    fail(CU_FILE_DRIVER_NOT_INITIALIZED, "cuFileStatsStart", "open cuFile first");
  check_statistics_level(guard, level, "cuFileStatsStart");
  api::cuFileSetStatsLevel(level);
  api::cuFileStatsStart();
}

void stop_statistics() {
  const Guard guard;
  api::cuFileStatsStop();
}

void reset_statistics() {
  const Guard guard;
  api::cuFileStatsReset();
}

Statistics statistics() {
  int level = 0;
  api::cuFileGetStatsLevel(&level);
  if (level < 1) throw StateError("cuFile is keeping no statistics; call start_statistics first");
  CUfileStatsLevel3_t raw{};
  read_statistics(std::min(level, 3), &raw);
  Statistics result{.totals = name_fields(raw.detailed.basic)};
  std::ranges::copy(raw.detailed.read_size_kb_hist, result.read_sizes.begin());
  std::ranges::copy(raw.detailed.write_size_kb_hist, result.write_sizes.begin());
  for (std::size_t gpu = 0; gpu < std::min<std::size_t>(raw.num_gpus, std::size(raw.per_gpu_stats)); ++gpu) {
    result.gpus.push_back(name_fields(raw.per_gpu_stats[gpu]));
  }
  return result;
}

}  // namespace cupola::io::cufile
