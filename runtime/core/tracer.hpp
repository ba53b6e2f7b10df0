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

/// Tells the trace, if there is one, that the program waited while this existed. The simulator
/// needs that to tell the program's own time from what the schedule made it wait.
class TracedWaiting {
 public:
  TracedWaiting(TraceWriter* trace, Trace::Wait::For what, std::span<const Use> uses = {})
      : trace_(trace), what_(what) {
    if (trace != nullptr) begin(uses);
  }
  TracedWaiting(const TracedWaiting&) = delete;
  TracedWaiting& operator=(const TracedWaiting&) = delete;
  ~TracedWaiting() {
    if (trace_ != nullptr) end();
  }

 private:
  void begin(std::span<const Use> uses);
  void end() noexcept;

  TraceWriter* trace_;
  Trace::Wait::For what_;
  std::int64_t from_ = 0;
  std::vector<TracedUse> uses_;
};

}  // namespace tessera::detail
