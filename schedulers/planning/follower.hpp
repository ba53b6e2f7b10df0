// Carries out a schedule: each worker runs the tasks that were planned for it, in their order.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "schedule.hpp"

namespace tessera::policies {

class Follower {
 public:
  Follower(std::span<const Task> tasks, const Schedule& schedule, const Setup& setup)
      : now_(setup.now),
        ask_again_at_(setup.ask_again_at),
        tasks_(tasks.begin(), tasks.end()),
        places_(tasks_),
        steps_(tasks.size()) {
    for (const Worker worker : setup.machine.workers) lanes_.push_back({worker});
    for (const int task : in_order_of_time(schedule)) {
      steps_[task].lane = schedule[task].worker;
      lanes_[schedule[task].worker].tasks.push_back(task);
    }
  }
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;

  /// Returns false if the task is not in the plan.
  bool push(Task task) {
    const int place = places_.of(task);
    if (place == Places::none || steps_[place].state != State::blocked) return false;
    steps_[place].state = State::ready;
    const Lane& lane = lanes_[steps_[place].lane];
    if (lane.tasks[lane.next] == place) ++lanes_that_can_go_;
    task.prefetch(lane.worker);
    return true;
  }

  std::optional<Task> pop(Worker worker) {
    Lane& lane = lanes_[worker.index()];
    if (can_go(lane)) {
      --lanes_that_can_go_;
      const Task task = take(lane.tasks[lane.next]);
      while (lane.next < lane.tasks.size() && steps_[lane.tasks[lane.next]].state == State::taken)
        ++lane.next;
      if (can_go(lane)) ++lanes_that_can_go_;
      return task;
    }
    if (running_ > 0 || lanes_that_can_go_ > 0) return std::nullopt;
    // Workers are also asked between a task's `done` and the push of its successors, so the plan is
    // stuck only if this outlasts the instant.
    stuck_since_ = std::min(stuck_since_, now_());
    if (now_() == stuck_since_) {
      ask_again_at_(std::nextafter(stuck_since_, never));
      return std::nullopt;
    }
    // Something other than an edge holds the plan up, such as turns at commuting data.
    for (std::size_t later = lane.next; later < lane.tasks.size(); ++later) {
      if (steps_[lane.tasks[later]].state == State::ready) return take(lane.tasks[later]);
    }
    return std::nullopt;
  }

  /// Returns false if the task is not in the plan.
  bool done(Task task) {
    if (places_.of(task) == Places::none) return false;
    --running_;
    return true;
  }

 private:
  enum class State { blocked, ready, taken };
  struct Step {
    int lane = 0;
    State state = State::blocked;
  };
  struct Lane {
    Worker worker;
    std::vector<int> tasks{};
    std::size_t next = 0;
  };

  [[nodiscard]] bool can_go(const Lane& lane) const {
    return lane.next < lane.tasks.size() && steps_[lane.tasks[lane.next]].state == State::ready;
  }

  Task take(int place) {
    steps_[place].state = State::taken;
    ++running_;
    stuck_since_ = never;
    return tasks_[place];
  }

  std::function<double()> now_;
  std::function<void(double)> ask_again_at_;
  std::vector<Task> tasks_;
  Places places_;
  std::vector<Step> steps_;
  std::vector<Lane> lanes_;
  int lanes_that_can_go_ = 0;
  int running_ = 0;
  double stuck_since_ = never;
};

}  // namespace tessera::policies
