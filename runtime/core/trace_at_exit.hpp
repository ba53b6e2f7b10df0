// A program that calls exit destroys no local runtime, and would lose the end of its trace.
#pragma once

namespace tessera::detail {

class Engine;

/// While it lives, exit writes what the engine's trace holds, provided that no task is unfinished.
class TraceAtExit {
 public:
  explicit TraceAtExit(Engine& engine);
  TraceAtExit(const TraceAtExit&) = delete;
  TraceAtExit& operator=(const TraceAtExit&) = delete;
  ~TraceAtExit();

 private:
  Engine& engine_;
};

}  // namespace tessera::detail
