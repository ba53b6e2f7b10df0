// A list heuristic's advice for the tasks of a running program that have not started yet.
#pragma once

#include <functional>
#include <vector>

#include "pools.hpp"
#include "schedule.hpp"

namespace tessera::policies {

/// Now and then the window is copied into a `Graph`, whose workers are the pools, and the heuristic
/// is asked about that. A task that came later has rank 0, which puts it behind the others.
class Window {
 public:
  using Advise = Advice (*)(const Graph&);

  /// The pools have to outlive the window.
  Window(const Setup& setup, const Pools& pools, Advise advise);

  void add(std::span<const Task> tasks);
  /// The task starts.
  void remove(Task task);
  /// Asks the heuristic again if that is due. Returns whether it did.
  bool refresh();

  [[nodiscard]] double rank(Task task) const;
  [[nodiscard]] double penalty(Task task, int pool) const;
  [[nodiscard]] std::size_t refreshes() const { return refreshes_; }

 private:
  static constexpr int none = -1;
  struct Entry {
    Task task;
    std::size_t slot;
  };
  /// Where a slot's task is.
  struct Place {
    int entry = none;
    int advice = none;
  };

  [[nodiscard]] int advice_for(Task task) const;
  [[nodiscard]] std::vector<double> times_of(std::span<const Task> tasks) const;
  void compact();

  std::function<double()> now_;
  const Pools& pools_;
  Links links_;
  Advise advise_;
  std::vector<Entry> entries_;  // As announced. One counts while its slot's place points to it.
  std::vector<Place> places_;
  std::size_t size_ = 0;
  std::size_t changes_ = 0;  // Tasks that came or went since the last refresh.
  double paid_at_ = -never;  // When the refreshes so far will have been within their share of time.
  std::size_t refreshes_ = 0;
  Advice advice_;
};

}  // namespace tessera::policies
