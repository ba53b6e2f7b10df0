// The parts of the analysis. Each fills its own fields of the report.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis.hpp"

namespace tessera::analysis {

/// Sums of times are kept as `double` nanoseconds, which cannot overflow and are exact for 104
/// days.
template <class Nanoseconds>
double seconds(Nanoseconds time) {
  return static_cast<double>(time) / 1e9;
}

/// What the first pass over the tasks finds for the other parts. Times are in nanoseconds.
struct Survey {
  Trace::Time makespan = 0;
  std::vector<double> work;          ///< By worker.
  std::vector<std::uint32_t> kinds;  ///< By name: `Kind::bit` of each kind that ran such a task.
};

/// Fills `critical_path`, `path` and `path_shares`.
void find_critical_path(const Trace& trace, Report& report);
/// Fills `workers` but for their counts of tasks, and `work_bound`.
void divide_worker_times(const Trace& trace, const Survey& survey, Report& report);

}  // namespace tessera::analysis
