// Ready tasks that several workers take from. A worker never looks at a task that it cannot run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <tessera/scheduler.hpp>
#include <tuple>
#include <vector>

namespace tessera::policies {

/// The highest priority goes first, then the highest rank, then the first to arrive.
struct Queued {
  Task task;
  int priority = 0;
  double rank = 0;
  double time = 0;  ///< For the policy's own use.
  std::uint64_t arrival = 0;

  /// Whether it goes later.
  bool operator<(const Queued& other) const {
    return std::tie(priority, rank, other.arrival) < std::tie(other.priority, other.rank, arrival);
  }
};

/// Has a heap for each set of workers that can run some task. There are few such sets.
class SharedQueue {
 public:
  SharedQueue() = default;
  explicit SharedQueue(std::vector<Worker> workers) : workers_(std::move(workers)) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  void push(Queued item) {
    item.arrival = arrivals_++;
    std::vector<Queued>& heap = heap_for(item.task);
    heap.push_back(item);
    std::push_heap(heap.begin(), heap.end());
    ++size_;
  }

  /// What `pop` would give the worker, or null.
  [[nodiscard]] const Queued* top(Worker worker) const {
    const std::size_t group = best_group(worker);
    return group < groups_.size() ? &groups_[group].heap.front() : nullptr;
  }

  std::optional<Queued> pop(Worker worker) {
    const std::size_t group = best_group(worker);
    if (group == groups_.size()) return std::nullopt;
    std::vector<Queued>& heap = groups_[group].heap;
    std::pop_heap(heap.begin(), heap.end());
    const Queued item = heap.back();
    heap.pop_back();
    --size_;
    return item;
  }

  /// Gives each task the rank `rank_of(task)`.
  void rerank(auto rank_of) {
    for (Group& group : groups_) {
      for (Queued& item : group.heap) item.rank = rank_of(item.task);
      std::make_heap(group.heap.begin(), group.heap.end());
    }
  }

 private:
  struct Group {
    std::vector<char> able;  ///< By the worker's index. Empty for every CPU worker.
    std::vector<Queued> heap{};
  };

  std::vector<Queued>& heap_for(Task task) {
    able_.clear();
    if (!task.for_any_cpu()) {
      able_.resize(workers_.back().index() + 1);
      for (const Worker worker : workers_) able_[worker.index()] = worker.can_run(task) ? 1 : 0;
    }
    for (Group& group : groups_) {
      if (group.able == able_) return group.heap;
    }
    return groups_.emplace_back(Group{able_}).heap;
  }

  [[nodiscard]] std::size_t best_group(Worker worker) const {
    std::size_t best = groups_.size();
    for (std::size_t index = 0; index < groups_.size(); ++index) {
      const auto& [able, heap] = groups_[index];
      if (heap.empty() || (able.empty() ? worker.kind() != cpu : able[worker.index()] == 0))
        continue;
      if (best == groups_.size() || groups_[best].heap.front() < heap.front()) best = index;
    }
    return best;
  }

  std::vector<Worker> workers_;  // In the order of their indices.
  std::vector<Group> groups_;
  std::vector<char> able_;
  std::size_t size_ = 0;
  std::uint64_t arrivals_ = 0;
};

}  // namespace tessera::policies
