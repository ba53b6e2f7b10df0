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
#include <vector>

namespace tessera {

namespace detail {
struct Node;
}

/// A task that is ready to run. A cheap copy, valid from `push` until the task is done.
class Task {
 public:
  explicit Task(detail::Node* node) : node_(node) {}

  [[nodiscard]] std::string_view name() const;
  /// Its place in submission order, among the tasks of the program or of its parent.
  [[nodiscard]] std::uint64_t sequence() const;
  [[nodiscard]] int priority() const;
  [[nodiscard]] double cost() const;
  /// The first tile of a matrix or grid that it writes, or else the first that it reads.
  [[nodiscard]] std::optional<TilePosition> tile() const;
  /// A number for the first data that it writes, or else reads. Data is numbered as it is made.
  [[nodiscard]] std::optional<std::uint64_t> data_id() const;
  /// The worker that made it ready, unless a thread of the program did.
  [[nodiscard]] std::optional<Worker> released_by() const;
  /// The size of the data that it uses, halos apart.
  [[nodiscard]] std::size_t bytes() const;
  /// Whether every CPU worker can run it, and no device.
  [[nodiscard]] bool for_any_cpu() const;

  /// Seconds that it would run on the worker, or nothing until a task like it has run on that kind.
  /// Asking is what makes the runtime time such tasks.
  [[nodiscard]] std::optional<double> predicted_time(Worker worker) const;
  /// Seconds that it would take to bring its stale inputs to the worker's memory.
  [[nodiscard]] double transfer_time(Worker worker) const;
  /// Bytes of its inputs that are in the worker's memory, or on their way.
  [[nodiscard]] std::size_t bytes_present(Worker worker) const;
  /// Asks for its inputs to be brought to the worker's memory, if there is room.
  void prefetch(Worker worker) const;

  [[nodiscard]] detail::Node* node() const { return node_; }
  friend bool operator==(Task, Task) = default;

 private:
  detail::Node* node_;
};

/// What a policy is told before its first task.
struct Setup {
  const Machine& machine;  ///< Lives as long as the policy.
  std::string parameter;   ///< What followed the colon in "name:parameter".
  Mapping mapping;         ///< `Options::mapping`.
  /// Seconds on the runtime's clock. Use no other, so that the policy also runs in virtual time.
  std::function<double()> now;
};

/// How a policy wants to be driven. The defaults are the simple and safe ones.
struct Traits {
  /// The policy may be called from several threads at once, and `done` is not called. `pop(worker)`
  /// is called by one thread at a time for each worker.
  bool concurrent = false;
  /// For a concurrent policy: `pop` finds a task whenever it holds one that the worker can run. One
  /// sleeping worker is then woken for a task, instead of all.
  bool greedy = false;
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
  /// Whether "name:parameter" is allowed.
  bool takes_parameter = false;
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

  [[nodiscard]] virtual Traits traits() const { return {}; }
  /// Throw `OptionError` for a parameter that makes no sense.
  virtual void start(const Setup& /*setup*/) {}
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

}  // namespace tessera

template <>
struct std::hash<tessera::Task> {
  std::size_t operator()(tessera::Task task) const noexcept {
    return std::hash<const void*>{}(task.node());
  }
};

#define TESSERA_JOIN_TOKENS(a, b) a##b
#define TESSERA_JOIN(a, b) TESSERA_JOIN_TOKENS(a, b)

/// Registers a policy when the program, or the plug-in that holds this line, is loaded.
#define TESSERA_SCHEDULER(Type, name, summary)                                                     \
  [[maybe_unused]] static const bool TESSERA_JOIN(tessera_registered_, __LINE__) =                 \
      ::tessera::register_scheduler(name, summary, []() -> std::unique_ptr<::tessera::Scheduler> { \
        return std::make_unique<Type>();                                                           \
      });
