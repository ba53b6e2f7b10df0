// Tells the trace what the workers did. It knows records; the writer knows the file.
#pragma once

#include <vector>

#include "scope.hpp"
#include "trace_writer.hpp"

namespace tessera::detail {

/// One worker's way into the trace.
class Tracer {
 public:
  Tracer(TraceWriter::Lane& lane, int worker) : lane_(lane), worker_(worker) {}

  /// All of a task's event but the times. Its uses are put in `uses`, while its pieces exist.
  TracedTask describe(const Record& record, const Scope& scope, std::uint64_t sequence,
                      std::vector<TracedUse>& uses);
  TracedTask describe(const Record& record, const Scope& scope, std::uint64_t sequence) {
    return describe(record, scope, sequence, uses_);
  }
  [[nodiscard]] TraceWriter::Lane& lane() const { return lane_; }

 private:
  TraceWriter::Lane& lane_;
  int worker_;
  std::vector<TracedUse> uses_;
};

}  // namespace tessera::detail
