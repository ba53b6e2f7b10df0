#include "regime.hpp"

#include <algorithm>
#include <deque>

#include "policy_start.hpp"
#include "registry.hpp"

namespace tessera::detail {
namespace {

/// Finishes the program's tasks, so that a policy's fault is an error and not a hang.
class StandIn final : public Scheduler {
 public:
  void push(Task task) override { ready_.push_back(task); }

  std::optional<Task> pop(Worker worker) override {
    const auto found =
        std::ranges::find_if(ready_, [&](Task task) { return worker.can_run(task); });
    if (found == ready_.end()) return std::nullopt;
    const Task task = *found;
    ready_.erase(found);
    return task;
  }

 private:
  std::deque<Task> ready_;
};

}  // namespace

void Regime::renew_stand_in() { stand_in = std::make_unique<StandIn>(); }

Regime::Regime(std::unique_ptr<Scheduler> policy, const std::string& name, const Setup& setup)
    : name(name) {
  renew_stand_in();
  const bool bundled = policy == nullptr && is_bundled(name);
  if (policy == nullptr) {
    policy = start_policy(name, setup);
  } else {
    start_policy(*policy, name, setup);
  }
  device_traits = policy->traits();
  if (!device_traits.concurrent) {
    exclusive = std::move(policy);
    deputy = dynamic_cast<const policy_fault::Deputy*>(exclusive.get());
  } else {
    concurrent = std::move(policy);
    greedy = device_traits.greedy;
    names_worker = device_traits.names_worker;
    allows_batches = device_traits.run_at_once;
    run_at_once = device_traits.run_at_once && setup.machine.count(cpu) > 0;
    if (shares_with_device_policy(device_traits, setup.machine)) {
      exclusive = start_policy(device_traits.device_policy, setup);
      device_traits = exclusive->traits();
    }
  }
  locks = exclusive != nullptr;
  if (device_traits.sees_window) window = std::make_unique<Window>(concurrent != nullptr);
  labels = !run_at_once || !bundled;
}

}  // namespace tessera::detail
