// What a policy may ask of a task. The answers come from the runtime, or from the simulator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <tessera/geometry.hpp>
#include <tessera/machine.hpp>
#include <vector>

namespace tessera {

struct Edge;

/// A tile, vector or value that a task uses.
struct Datum {
  std::uint64_t key = 0;  ///< The same for every task that uses it, and for no other data.
  std::size_t bytes = 0;
  bool read = false;  ///< The task needs its old contents.
  bool written = false;

  // Where it lies in the data that it is part of. A reduction's private copy gives those of the
  // data that it stands for.
  std::uint64_t data_id = 0;
  std::string_view name{};  ///< What `set_name` gave that data.
  Box box{};
  Index3 whole{};       ///< The size of that data, in elements.
  bool matrix = false;  ///< Then x counts rows.
};

namespace detail {

/// Whoever drives a policy. Each function answers for the member of `Task` that has its name.
class TaskSource {
 public:
  using Id = std::uintptr_t;

  [[nodiscard]] virtual std::string_view name(Id task) const = 0;
  [[nodiscard]] virtual std::uint64_t sequence(Id task) const = 0;
  [[nodiscard]] virtual int priority(Id task) const = 0;
  [[nodiscard]] virtual double cost(Id task) const = 0;
  [[nodiscard]] virtual std::optional<TilePosition> tile(Id task) const = 0;
  [[nodiscard]] virtual std::optional<std::uint64_t> data_id(Id task) const = 0;
  [[nodiscard]] virtual std::optional<Worker> released_by(Id task) const = 0;
  [[nodiscard]] virtual std::size_t bytes(Id task) const = 0;
  [[nodiscard]] virtual std::vector<Datum> data(Id task) const = 0;
  [[nodiscard]] virtual bool for_any_cpu(Id task) const = 0;
  [[nodiscard]] virtual bool can_run(Id task, Worker worker) const = 0;
  [[nodiscard]] virtual std::optional<double> predicted_time(Id task, Worker worker) const = 0;
  [[nodiscard]] virtual double transfer_time(Id task, Worker worker) const = 0;
  [[nodiscard]] virtual std::size_t bytes_present(Id task, Worker worker) const = 0;
  [[nodiscard]] virtual double run_time(Id task) const = 0;
  [[nodiscard]] virtual std::size_t slot(Id task) const = 0;
  [[nodiscard]] virtual std::vector<Edge> predecessors(Id task) const = 0;
  [[nodiscard]] virtual std::vector<Edge> successors(Id task) const = 0;
  virtual void prefetch(Id task, Worker worker) = 0;
  virtual void note(Id task, std::string_view text) = 0;

 protected:
  ~TaskSource() = default;
};

}  // namespace detail

/// A cheap copy, valid from when the policy first hears of it until it is done.
class Task {
 public:
  Task(detail::TaskSource& source, detail::TaskSource::Id id) : source_(&source), id_(id) {}

  [[nodiscard]] std::string_view name() const { return source_->name(id_); }
  /// Its place in submission order, among the tasks of the program or of its parent.
  [[nodiscard]] std::uint64_t sequence() const { return source_->sequence(id_); }
  [[nodiscard]] int priority() const { return source_->priority(id_); }
  [[nodiscard]] double cost() const { return source_->cost(id_); }
  /// The first tile of a matrix or grid that it writes, or else the first that it reads.
  [[nodiscard]] std::optional<TilePosition> tile() const { return source_->tile(id_); }
  /// A number for the first data that it writes, or else reads. Data is numbered as it is made.
  [[nodiscard]] std::optional<std::uint64_t> data_id() const { return source_->data_id(id_); }
  /// The worker that made it ready, unless a thread of the program did.
  [[nodiscard]] std::optional<Worker> released_by() const { return source_->released_by(id_); }
  /// The size of the data that it uses, halos apart.
  [[nodiscard]] std::size_t bytes() const { return source_->bytes(id_); }
  /// The data that it uses, halos apart.
  [[nodiscard]] std::vector<Datum> data() const { return source_->data(id_); }
  /// Whether every CPU worker can run it, and no device.
  [[nodiscard]] bool for_any_cpu() const { return source_->for_any_cpu(id_); }

  /// Seconds that it would run on the worker, or nothing until a task like it has run on that kind.
  /// Asking is what makes the runtime time such tasks.
  [[nodiscard]] std::optional<double> predicted_time(Worker worker) const {
    return source_->predicted_time(id_, worker);
  }
  /// Seconds that it would take to bring its stale inputs to the worker's memory.
  [[nodiscard]] double transfer_time(Worker worker) const {
    return source_->transfer_time(id_, worker);
  }
  /// Bytes of its inputs that are in the worker's memory, or on their way.
  [[nodiscard]] std::size_t bytes_present(Worker worker) const {
    return source_->bytes_present(id_, worker);
  }
  /// Asks for a ready task's inputs to be brought to the worker's memory, if there is room.
  void prefetch(Worker worker) const { source_->prefetch(id_, worker); }
  /// Attaches a line of text, which the trace keeps and the viewer shows.
  void note(std::string_view text) const { source_->note(id_, text); }

  // These four need the trait `sees_window`, and throw without it.

  /// The announced tasks that it directly follows, as far as they are not done.
  [[nodiscard]] std::vector<Edge> predecessors() const;
  /// The tasks that directly follow it, as far as they have been announced.
  [[nodiscard]] std::vector<Edge> successors() const;
  /// A small number that no other unfinished task has: an index for the policy's own arrays.
  [[nodiscard]] std::size_t slot() const { return source_->slot(id_); }
  /// In `Scheduler::done`: the seconds that it ran.
  [[nodiscard]] double run_time() const { return source_->run_time(id_); }

  [[nodiscard]] detail::TaskSource& source() const { return *source_; }
  [[nodiscard]] detail::TaskSource::Id id() const { return id_; }
  friend bool operator==(Task one, Task other) { return one.id_ == other.id_; }

 private:
  detail::TaskSource* source_;
  detail::TaskSource::Id id_;
};

/// A dependency, seen from one end.
struct Edge {
  Task task;  ///< The other end.
  /// What the later task reads of what the earlier one writes. It has to cross a link of the
  /// machine if the two run in different memories.
  double bytes = 0;
};

inline std::vector<Edge> Task::predecessors() const { return source_->predecessors(id_); }
inline std::vector<Edge> Task::successors() const { return source_->successors(id_); }

}  // namespace tessera

template <>
struct std::hash<tessera::Task> {
  std::size_t operator()(tessera::Task task) const noexcept { return task.id(); }
};
