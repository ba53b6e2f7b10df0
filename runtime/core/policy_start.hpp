// From a policy's name to a policy that has been started with its parameters.
#pragma once

#include <memory>
#include <string>
#include <tessera/scheduler.hpp>

namespace tessera::detail {

/// `name` is "policy" or "policy:parameter".
std::unique_ptr<Scheduler> start_policy(const std::string& name, Setup setup);
/// Starts a policy that is made already. `name` is for messages.
void start_policy(Scheduler& policy, const std::string& name, const Setup& setup);
/// Whether a policy with these traits leaves the tasks that a device can run to another.
bool shares_with_device_policy(const Traits& traits, const Machine& machine);

}  // namespace tessera::detail
