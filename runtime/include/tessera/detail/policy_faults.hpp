// What is said of a policy at fault, in the runtime and in the simulator alike.
#pragma once

#include <string>
#include <string_view>
#include <tessera/error.hpp>

namespace tessera::detail::policy_fault {

/// A second base for a policy that passes its calls on to others, whose faults are not its own.
class Deputy {
 public:
  virtual ~Deputy() = default;
  /// The name of the one that it called last. Asked only after a fault.
  [[nodiscard]] virtual std::string acts_for() const = 0;
};

SchedulerError lost(std::string_view policy, std::string_view task);
SchedulerError twice(std::string_view policy, std::string_view task);
SchedulerError not_ready(std::string_view policy, std::string_view task);
SchedulerError misplaced(std::string_view policy, std::string_view task, std::string_view worker);
/// For the exception that is being handled. `when` is as in "when it was given task 'x'".
SchedulerError threw(std::string_view policy, std::string_view when);
/// `question` is a member of `Task` that needs the trait `sees_window`.
SchedulerError no_window(std::string_view question);

}  // namespace tessera::detail::policy_fault
