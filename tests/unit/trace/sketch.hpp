// Writes traces event by event, so that a test knows the right answers.
#pragma once

#include <tessera/trace.hpp>
#include <vector>

#include "support/test_data.hpp"
#include "trace_writer.hpp"

namespace tessera::testing {

using detail::TracedCounter;
using detail::TracedNote;
using detail::TracedPause;
using detail::TracedStore;
using detail::TracedTask;
using detail::TracedTransfer;
using detail::TracedUse;
using Nodes = std::vector<Trace::Node>;

inline TracedUse use(Mode mode, std::uint64_t store, std::uint64_t tile = 0) {
  return {store, tile, mode, false};
}

/// The machine has the workers cpu0, cpu1 and, with two streams, cuda0.
class Sketch {
 public:
  static constexpr int gpu = 2;

  /// Writes to a file of its own unless it is given a path.
  explicit Sketch(const std::string& to = "", std::int64_t start = 0,
                  Trace::RunKind kind = Trace::RunKind::real)
      : path(to.empty() ? folder.path("run.trace") : to),
        writer(path,
               {.workers = {Worker(workers[0]), Worker(workers[1]), Worker(workers[2])},
                .memories = {{"host", 1UL << 34}, {"cuda0", 1UL << 33}},
                .links = {{0, 1, 2.5e10, 1e-5}, {1, 0, 2e10, 1e-5}},
                .notes = {"No OpenCL."}},
               "heft", start, 3, kind) {}

  void add(TracedTask task, const std::vector<TracedUse>& uses = {}) {
    task.uses = uses;
    writer.lane(task.worker).add(task);
  }
  /// Adds the next task of the program.
  void next(std::string_view name, int worker, std::int64_t started, std::int64_t ended,
            const std::vector<TracedUse>& uses = {}) {
    add({.name = name,
         .sequence = sequence++,
         .worker = worker,
         .started = started,
         .ended = ended},
        uses);
  }
  Trace finish(std::int64_t end = 0) {
    writer.finish(end);
    return Trace(path);
  }

  std::vector<WorkerInfo> workers{
      {.index = 0, .name = "cpu0", .description = "Some CPU", .processor = 4, .core = 2},
      {.index = 1, .name = "cpu1"},
      {.index = 2, .name = "cuda0", .kind = cuda, .memory = 1, .streams = 2, .speed = 12.5}};
  TemporaryFolder folder;
  std::string path;
  detail::TraceWriter writer;
  std::uint64_t sequence = 0;
};

/// The tasks that a task follows, through joins too, in order.
Nodes tasks_before(const Trace& trace, Trace::Node task);

}  // namespace tessera::testing
