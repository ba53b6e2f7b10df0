// Ctrl-C, and the other signals that ask a process to end.
//
//   I1. The handler only wakes a watcher thread, which may lock, allocate and write files.
//   I2. With no Shield, the watcher ends the process at once, wherever the main thread is. So
//       readers and plain variants need not look out for signals.
//   I3. Under a Shield, it cancels the runtime instead. The main thread unwinds, which completes
//       the trace and removes temporary files, and the process ends when the shield does.
//   I4. A further signal ends the process even under a shield, in case a task never returns.
//
// The process ends by the signal itself, so that a shell loop around it stops too.
#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace tessera {
class Runtime;
}

namespace tessera::kit {

/// One at a time in a process.
class Interrupts {
 public:
  /// `last_act` is called, on either thread, just before a signal ends the process.
  explicit Interrupts(std::function<void()> last_act);
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  /// Throws `Cancelled` if a signal has come. Any thread.
  static void throw_if_pending();

  /// Puts off the end of the process while it lives. One at a time.
  class Shield {
   public:
    explicit Shield(Interrupts& interrupts);
    Shield(const Shield&) = delete;
    Shield& operator=(const Shield&) = delete;
    ~Shield();

    /// The runtime that a signal cancels. Set it to null before that runtime is destroyed.
    void cancels(Runtime* runtime);

   private:
    Interrupts& interrupts_;
  };

 private:
  void watch();
  void end_process();  // With mutex_ held, so that no new shield can begin.

  std::function<void()> last_act_;
  std::map<int, struct sigaction> old_actions_;
  std::mutex mutex_;  // Guards the next three.
  bool shielded_ = false;
  bool closing_ = false;
  Runtime* runtime_ = nullptr;
  std::thread watcher_;
};

}  // namespace tessera::kit
