#include "trace_at_exit.hpp"

#include <unistd.h>

#include <cstdlib>
#include <map>

#include "engine.hpp"

namespace tessera::detail {
namespace {

struct Traced {
  std::mutex mutex;
  std::map<Engine*, pid_t> engines;  // With the processes that made them.
};

Traced& traced() {
  // Never destroyed, since a static runtime may outlive any static object.
  static Traced& all = *new Traced;
  return all;
}

void flush_all() {
  const std::lock_guard lock(traced().mutex);
  for (const auto& [engine, process] : traced().engines) {
    if (process != getpid()) continue;  // The parent of a fork writes its own.
    // A worker that runs in order counts as unfinished even between tasks, as a solo does.
    const std::lock_guard claims(engine->program_lock);
    const Scope& program = engine->program;
    if (program.claimed != nullptr || program.in_flight.load() != 0 || program.log.backlog() != 0)
      continue;
    for (int lane = 0; lane < engine->trace_lanes(); ++lane) engine->trace->lane(lane).flush();
  }
}

}  // namespace

TraceAtExit::TraceAtExit(Engine& engine) : engine_(engine) {
  [[maybe_unused]] static const int registered = std::atexit(flush_all);
  const std::lock_guard lock(traced().mutex);
  traced().engines.emplace(&engine, getpid());
}

TraceAtExit::~TraceAtExit() {
  const std::lock_guard lock(traced().mutex);
  traced().engines.erase(&engine_);
}

}  // namespace tessera::detail
