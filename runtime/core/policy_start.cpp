#include "policy_start.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>
#include <tessera/detail/policy_faults.hpp>
#include <tessera/plugin.hpp>

#include "plugin.hpp"

namespace tessera {
namespace {

using Parameters = std::map<std::string, std::string, std::less<>>;

/// Of "a=1,b=2". A word with no "=" has an empty value.
Parameters named_parameters(const std::string& text) {
  Parameters parameters;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream >> std::ws, word, ',');) {
    const std::size_t equals = std::min(word.find('='), word.size());
    parameters[word.substr(0, equals)] = word.substr(std::min(equals + 1, word.size()));
  }
  return parameters;
}

void refuse_unknown_parameters(const std::string& name, const Setup& setup) {
  const std::vector<std::string>& known = setup.names_asked_for;
  for (const auto& [key, value] : named_parameters(setup.parameter)) {
    if (known.empty()) {
      throw OptionError(fmt::format("scheduler '{}' takes no parameter, but was given '{}'", name,
                                    setup.parameter));
    }
    if (std::ranges::find(known, key) == known.end()) {
      throw OptionError(fmt::format("scheduler '{}' has no parameter '{}'; it has {}", name, key,
                                    fmt::join(known, ", ")));
    }
  }
}

void blame_start(const std::string& name, const std::function<void()>& step) {
  try {
    step();
  } catch (const Error&) {
    throw;
  } catch (...) {
    throw detail::policy_fault::threw(name, "as it started");
  }
}

/// A concurrent policy for the tasks that only cores can run, and its device policy for the rest.
class Joined final : public Scheduler {
 public:
  Joined(std::unique_ptr<Scheduler> cores, std::unique_ptr<Scheduler> devices,
         const Machine& machine)
      : cores_(std::move(cores)), devices_(std::move(devices)) {
    std::ranges::copy_if(machine.workers, std::back_inserter(device_workers_),
                         [](Worker worker) { return worker.kind() != cpu; });
  }

  [[nodiscard]] Traits traits() const override { return devices_->traits(); }

  void announce(std::span<const Task> tasks) override {
    std::vector<Task> theirs;
    std::ranges::copy_if(tasks, std::back_inserter(theirs),
                         [&](Task task) { return for_a_device(task); });
    if (!theirs.empty()) devices_->announce(theirs);
  }
  void push(Task task) override { (for_a_device(task) ? devices_ : cores_)->push(task); }
  std::optional<Task> pop(Worker worker) override {
    const std::optional<Task> task = devices_->pop(worker);
    return task ? task : cores_->pop(worker);
  }
  void done(Task task, Worker worker) override {
    if (for_a_device(task)) devices_->done(task, worker);
  }
  [[nodiscard]] std::vector<Counter> counters() const override {
    std::vector<Counter> both = cores_->counters();
    std::ranges::copy(devices_->counters(), std::back_inserter(both));
    return both;
  }

 private:
  [[nodiscard]] bool for_a_device(Task task) const {
    return !task.for_any_cpu() && std::ranges::any_of(device_workers_, [&](Worker worker) {
      return worker.can_run(task);
    });
  }

  std::unique_ptr<Scheduler> cores_;
  std::unique_ptr<Scheduler> devices_;
  std::vector<Worker> device_workers_;
};

}  // namespace

std::string Setup::text(std::string_view name, std::string_view usual) const {
  if (std::ranges::find(names_asked_for, name) == names_asked_for.end())
    names_asked_for.emplace_back(name);
  const Parameters given = named_parameters(parameter);
  const auto found = given.find(name);
  if (found == given.end()) return std::string(usual);
  if (found->second.empty())
    throw OptionError(fmt::format("the scheduler's parameter '{0}' needs a value: {0}=...", name));
  return found->second;
}

double Setup::number(std::string_view name, double usual) const {
  const std::string given = text(name, "");
  if (given.empty()) return usual;
  double value = 0;
  const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), value);
  if (error != std::errc{} || end != given.data() + given.size() || !std::isfinite(value)) {
    throw OptionError(
        fmt::format("the scheduler's parameter '{}' is '{}', but has to be a number", name, given));
  }
  return value;
}

void detail::start_policy(Scheduler& policy, const std::string& name, const Setup& setup) {
  blame_start(name, [&] {
    policy.start(setup);
    const Traits traits = policy.traits();
    if (!traits.takes_parameter) refuse_unknown_parameters(name, setup);
    if (traits.concurrent && traits.sees_window) {
      throw SchedulerError(fmt::format(
          "scheduler '{}' has the traits concurrent and sees_window, which do not go together",
          name));
    }
  });
}

std::unique_ptr<Scheduler> detail::start_policy(const std::string& name, Setup setup) {
  const PolicyName parts(name);
  setup.parameter = parts.parameter;
  setup.names_asked_for.clear();
  const SchedulerInfo found = find_scheduler(name);
  std::unique_ptr<Scheduler> policy;
  blame_start(found.name, [&] { policy = found.make(); });
  start_policy(*policy, found.name, setup);
  return policy;
}

std::unique_ptr<Scheduler> start_scheduler_alone(const std::string& name, Setup setup) {
  return detail::start_policy(name, std::move(setup));
}

bool detail::shares_with_device_policy(const Traits& traits, const Machine& machine) {
  return traits.concurrent && !traits.device_policy.empty() &&
         machine.count(cpu) < std::ssize(machine.workers);
}

std::unique_ptr<Scheduler> start_scheduler(const std::string& name, Setup setup) {
  std::unique_ptr<Scheduler> policy = detail::start_policy(name, setup);
  const Traits traits = policy->traits();
  if (!detail::shares_with_device_policy(traits, setup.machine)) return policy;
  const Machine& machine = setup.machine;
  return std::make_unique<Joined>(
      std::move(policy), detail::start_policy(traits.device_policy, std::move(setup)), machine);
}

}  // namespace tessera
