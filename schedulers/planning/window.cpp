#include "window.hpp"

#include <algorithm>

namespace tessera::policies {
namespace {

// A refresh visits every task and holds up every worker that wants one. So it waits until the
// changes come to a share of the window, which makes it a constant cost for each task...
constexpr double share_changed = 0.25;
// ...and until it fits a share of the time, so that very short tasks are hardly ever ranked. Its
// cost is reckoned and not measured, which keeps a simulation the same in every run.
constexpr double share_of_time = 0.02;
constexpr double seconds_a_task = 0.5e-6;
// The share is taken over this long, so that a burst of small refreshes is not held back.
constexpr double seconds_of_credit = 0.02;

// While no time is known, tasks are taken to be long beside their transfers.
constexpr double unknown_seconds = 1e-3;

}  // namespace

Window::Window(const Setup& setup, const Pools& pools, Advise advise)
    : now_(setup.now), pools_(pools), links_(setup.machine, pools.leaders()), advise_(advise) {}

void Window::add(std::span<const Task> tasks) {
  if (entries_.size() > 2 * size_ + 64) compact();
  for (const Task task : tasks) {
    const std::size_t slot = task.slot();
    if (slot >= places_.size()) places_.resize(slot + 1);
    if (places_[slot].entry == none) ++size_;
    places_[slot] = {.entry = static_cast<int>(entries_.size())};
    entries_.push_back({task, slot});
  }
  changes_ += tasks.size();
}

void Window::remove(Task task) {
  const std::size_t slot = task.slot();
  if (slot >= places_.size() || places_[slot].entry == none) return;
  places_[slot] = {};
  --size_;
  ++changes_;
}

void Window::compact() {
  int kept = 0;
  for (int index = 0; index < std::ssize(entries_); ++index) {
    Place& place = places_[entries_[index].slot];
    if (place.entry != index) continue;
    place.entry = kept;
    entries_[kept++] = entries_[index];
  }
  entries_.erase(entries_.begin() + kept, entries_.end());
}

bool Window::refresh() {
  const auto size = static_cast<double>(size_);
  if (size_ < 2 || static_cast<double>(changes_) < share_changed * size) return false;
  const double now = now_();
  if (now < paid_at_) return false;
  paid_at_ = std::max(paid_at_, now - seconds_of_credit) + size * seconds_a_task / share_of_time;
  changes_ = 0;
  ++refreshes_;

  compact();
  std::vector<Task> tasks;
  tasks.reserve(size_);
  for (const Entry& entry : entries_) {
    places_[entry.slot].advice = static_cast<int>(tasks.size());
    tasks.push_back(entry.task);
  }
  advice_ = advise_(Graph(tasks, times_of(tasks), links_));
  return true;
}

/// A task whose time is unknown counts as an average one, scaled by its cost hint.
std::vector<double> Window::times_of(std::span<const Task> tasks) const {
  std::vector<double> times;
  std::vector<std::size_t> unknown;
  double known_seconds = 0;
  double known_cost = 0;
  for (const Task task : tasks) {
    for (int pool = 0; pool < pools_.size(); ++pool) {
      const std::optional<Worker> worker = pools_.able_worker(pool, task);
      if (!worker) {
        times.push_back(never);
      } else if (const std::optional<double> time = pools_.run_time(task, *worker)) {
        times.push_back(*time);
        known_seconds += *time;
        known_cost += task.cost();
      } else {
        unknown.push_back(times.size());
        times.push_back(task.cost());
      }
    }
  }
  const double unit = known_cost > 0 ? known_seconds / known_cost : unknown_seconds;
  for (const std::size_t cell : unknown) times[cell] *= unit;
  return times;
}

int Window::advice_for(Task task) const {
  const std::size_t slot = task.slot();
  return slot < places_.size() ? places_[slot].advice : none;
}

double Window::rank(Task task) const {
  const int row = advice_for(task);
  return row == none ? 0 : advice_.rank[row];
}

double Window::penalty(Task task, int pool) const {
  const int row = advice_.penalty.empty() ? none : advice_for(task);
  return row == none ? 0 : advice_.penalty[static_cast<std::size_t>(row) * pools_.size() + pool];
}

}  // namespace tessera::policies
