// Everything that a scheduling policy needs. The bundled policies use nothing else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tessera/error.hpp>
#include <tessera/machine.hpp>
#include <tessera/options.hpp>
#include <tessera/task.hpp>
#include <vector>

namespace tessera {

/// What a policy is told before its first task.
struct Setup {
  const Machine& machine;   ///< Lives as long as the policy.
  std::string parameter{};  ///< What followed the colon in "name:parameter".
  Mapping mapping{};        ///< `Options::mapping`.
  /// Seconds on the runtime's clock. Use no other, so that the policy also runs in virtual time.
  std::function<double()> now{};
  /// Has `pop` called again for the idle workers when `now()` reaches the time. Until then, tasks
  /// that the policy holds back do not count as lost. Only the earliest request is kept.
  std::function<void(double time)> ask_again_at{};
  /// The first `announce` will have every task, each with a known time: the policy can plan.
  bool whole_graph = false;
  /// Whether the program has called `cancel`: a policy that holds tasks back should let them go.
  std::function<bool()> cancelled = [] { return false; };

  /// The value of a named parameter, as in "name:seed=7,budget=0.5". A name that `start` does not
  /// ask for is an error, which lists those that it did.
  [[nodiscard]] double number(std::string_view name, double usual) const;
  [[nodiscard]] std::string text(std::string_view name, std::string_view usual) const;
  mutable std::vector<std::string> names_asked_for{};
};

/// A figure that a policy keeps about itself, such as its steals.
struct Counter {
  std::string name{};
  double value = 0;
};

/// How a policy wants to be driven. The defaults are the simple and safe ones.
struct Traits {
  /// The policy may be called from several threads at once, and `done` is not called. `pop(worker)`
  /// is called by one thread at a time for each worker.
  bool concurrent = false;
  /// For a concurrent policy: `pop` finds a task whenever it holds one that the worker can run. One
  /// sleeping worker is then woken for a task, instead of all.
  bool greedy = false;
  /// For a concurrent policy: a task goes to the worker for which `push` calls `Task::prefetch`, so
  /// only that one is woken.
  bool names_worker = false;
  /// For a concurrent policy: a task without hints that any CPU can run may skip the policy, and
  /// run at once on the worker that released it. Tasks too short to be worth moving then run in
  /// submission order on one worker, and so do children that no idle worker has taken.
  bool run_at_once = false;
  /// A task that a device can run is ready once its predecessors are queued on a device.
  bool ready_when_queued = false;
  /// How many tasks a device takes before the first of them is done.
  int device_lookahead = 4;
  /// For a concurrent policy: another policy, not concurrent, gets the tasks that a device can run.
  std::string device_policy{};
  /// The policy reads `Setup::parameter` itself, so that may be any text.
  bool takes_parameter = false;
  /// For a policy that is not concurrent: `announce` is called, and tasks know their edges.
  bool sees_window = false;
};

/// A policy decides which ready task runs where. The runtime owns locking, sleeping and waking: it
/// never calls a policy twice at once, and after every call that may have changed the answer it
/// asks `pop` again: first for the worker that has just finished a task, if any, and then for each
/// idle worker in the order of their indices.
class Scheduler {
 public:
  Scheduler() = default;
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  virtual ~Scheduler() = default;

  /// Asked before `start`, and again after it, so they may depend on the machine.
  [[nodiscard]] virtual Traits traits() const { return {}; }
  /// Throw `OptionError` for a parameter that makes no sense.
  virtual void start(const Setup& /*setup*/) {}
  /// With the trait `sees_window`: these tasks exist, and none of them has been pushed yet. Each
  /// comes after its predecessors. A replay announces its recorded graph whole, repeat by repeat.
  virtual void announce(std::span<const Task> /*tasks*/) {}
  /// The task is ready. Some later `pop` must return it, once.
  virtual void push(Task task) = 0;
  /// For a greedy policy: several tasks for any CPU are ready. One lock can then serve them all.
  virtual void push_all(std::span<const Task> tasks) {
    for (const Task task : tasks) push(task);
  }
  /// A task that the worker can run, or nothing.
  virtual std::optional<Task> pop(Worker worker) = 0;
  /// The worker has finished a task that `pop` gave it.
  virtual void done(Task /*task*/, Worker /*worker*/) {}
  /// Asked for when no task is left. The figures reach the trace, the viewer and `compare`.
  [[nodiscard]] virtual std::vector<Counter> counters() const { return {}; }
};

struct SchedulerInfo {
  std::string name;
  std::string summary;
  std::unique_ptr<Scheduler> (*make)();
};

/// Makes a policy available by name, in place of any that has the name already. Returns true.
bool register_scheduler(const char* name, const char* summary,
                        std::unique_ptr<Scheduler> (*make)()) noexcept;
/// The bundled policies and the registered ones.
std::vector<SchedulerInfo> schedulers();
/// Makes and starts a policy, named as in `Options::scheduler`, for a caller that drives it by one
/// thread at a time and calls `done`: the simulator, or a policy that wraps another. The name sets
/// `setup.parameter`. A policy with a `device_policy` comes joined to that one.
std::unique_ptr<Scheduler> start_scheduler(const std::string& name, Setup setup);

namespace detail {

/// Lies in every file that has a policy, where the loader reads it before any of the file's code
/// runs. Its own layout never changes.
struct PluginStamp {
  char mark[24] = "Tessera plug-in, built:";
  std::uint32_t major = 1;
  std::uint32_t minor = 0;
  /// Tells apart headers of one version, and most forms of the standard library.
  std::uint64_t layout = [] {
    std::uint64_t all = 0;
    for (const std::size_t size : {sizeof(Setup), sizeof(Traits), sizeof(Counter), sizeof(Machine),
                                   sizeof(WorkerInfo), sizeof(Link), sizeof(Datum), sizeof(Edge)})
      all = all * 251 + size;
    return all;
  }();
};
constexpr PluginStamp plugin_stamp{};

/// `register_scheduler`. Passing the stamp keeps the linker from dropping it.
bool register_stamped(const char* name, const char* summary, std::unique_ptr<Scheduler> (*make)(),
                      const PluginStamp& stamp) noexcept;

}  // namespace detail
}  // namespace tessera

#define TESSERA_JOIN_TOKENS(a, b) a##b
#define TESSERA_JOIN(a, b) TESSERA_JOIN_TOKENS(a, b)

/// Makes the file a plug-in, and registers the policy in a program that the file is linked into.
#define TESSERA_SCHEDULER(Type, name, summary)                                                \
  [[maybe_unused]] static const bool TESSERA_JOIN(tessera_registered_, __LINE__) =            \
      ::tessera::detail::register_stamped(                                                    \
          name, summary,                                                                      \
          []() -> std::unique_ptr<::tessera::Scheduler> { return std::make_unique<Type>(); }, \
          ::tessera::detail::plugin_stamp);
