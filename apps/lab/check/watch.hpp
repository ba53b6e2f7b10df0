// Runs a policy in a child process, and says what it was doing if it crashes or never returns.
//
// The child notes each call to the policy in memory that it shares with its parent, so the notes
// outlive any crash. The parent runs none of the policy's code.
#pragma once

#include <functional>
#include <string>
#include <tessera/simulation.hpp>

namespace tessera::lab {

/// How much is shown of what a failed policy or program has printed.
inline constexpr std::size_t most_printed_bytes = 1500;

struct Verdict {
  /// `refused` is an `OptionError`: the policy's name or parameters are wrong.
  enum class Outcome { passed, skipped, refused, failed, stuck };

  Outcome outcome = Outcome::passed;
  std::string message{};
  std::string symptom{};  ///< Equal for two failures of the same sort, whatever their tasks.
  std::string printed{};  ///< The end of what the child wrote, such as a failed assertion.
  double makespan = 0;
  double joules = 0;

  [[nodiscard]] bool is_fault() const {
    return outcome == Outcome::failed || outcome == Outcome::stuck;
  }
};

struct Notes;

struct Policy {
  std::string built{};  ///< As `start_scheduler` takes it.
  std::string shown{};  ///< As the user gave it.
};

/// The child's side.
class Watch {
 public:
  /// In the child, the name of a policy that notes each call and passes it on. Traces show it.
  static constexpr const char* policy = "yours";

  explicit Watch(Notes& notes) : notes_(notes) {}

  /// For progress that no call to the policy shows. Any thread.
  void note_progress();
  void note(const Simulation& result);

 private:
  Notes& notes_;
};

/// `trial` runs in the child, where it throws for a failure and returns false to be skipped. The
/// child is stuck if no task moves on in `patience` seconds of processor time, or in five times
/// that on the clock. The caller has no other thread.
Verdict watch(const Policy& policy, const TaskGraph& graph, double patience,
              const std::function<bool(Watch&)>& trial);

}  // namespace tessera::lab
