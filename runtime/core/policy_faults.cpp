#include <fmt/core.h>

#include <exception>
#include <tessera/detail/policy_faults.hpp>

namespace tessera::detail::policy_fault {
namespace {

SchedulerError fault(std::string_view policy, const std::string& what) {
  return SchedulerError{fmt::format("scheduler '{}' {}", policy, what)};
}

}  // namespace

SchedulerError lost(std::string_view policy, std::string_view task) {
  return fault(policy, fmt::format("lost task '{}': it is ready and every worker is idle, but pop "
                                   "gives it to none. Every task that is pushed has to be popped",
                                   task));
}

SchedulerError twice(std::string_view policy, std::string_view task) {
  return fault(policy, fmt::format("returned task '{}' twice. Take a task out of the policy's "
                                   "queues when pop returns it",
                                   task));
}

SchedulerError not_ready(std::string_view policy, std::string_view task) {
  return fault(policy, fmt::format("returned task '{}' before it was ready. An announced task can "
                                   "run only after it has been pushed",
                                   task));
}

SchedulerError misplaced(std::string_view policy, std::string_view task, std::string_view worker) {
  return fault(policy, fmt::format("gave task '{}' to {}, which cannot run it. Ask "
                                   "worker.can_run(task)",
                                   task, worker));
}

SchedulerError threw(std::string_view policy, std::string_view when) {
  try {
    throw;
  } catch (const std::exception& error) {
    return fault(policy, fmt::format("threw {}: {}", when, error.what()));
  } catch (...) {
    return fault(policy, fmt::format("threw {}", when));
  }
}

SchedulerError no_window(std::string_view question) {
  return SchedulerError{fmt::format(
      "task.{}() needs the window: have the policy's traits() return {{.sees_window = true}}",
      question)};
}

}  // namespace tessera::detail::policy_fault
