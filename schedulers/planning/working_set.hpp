// Says whether the data of the tasks in the window is more than a device holds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <tessera/scheduler.hpp>
#include <unordered_map>

namespace tessera::policies {

class WorkingSet {
 public:
  explicit WorkingSet(const Machine& machine) {
    for (std::size_t memory = 1; memory < machine.memories.size(); ++memory) {
      const std::size_t bytes = machine.memories[memory].bytes;
      if (bytes > 0) capacity_ = std::min(capacity_, bytes);  // A platform's may have no limit.
    }
  }

  void add(Task task) {
    if (!counts(task)) return;
    for (const Datum& datum : task.data()) {
      if (users_[datum.key]++ == 0) bytes_ += datum.bytes;
    }
  }

  void remove(Task task) {
    if (!counts(task)) return;
    for (const Datum& datum : task.data()) {
      if (--users_[datum.key] != 0) continue;
      users_.erase(datum.key);
      bytes_ -= datum.bytes;
    }
  }

  [[nodiscard]] bool fits() const { return bytes_ <= capacity_; }

 private:
  /// A window full of smaller tasks takes a fraction of the memory, and those may be short.
  [[nodiscard]] bool counts(Task task) const { return task.bytes() >= capacity_ / 65536; }

  std::size_t capacity_ = SIZE_MAX;
  std::size_t bytes_ = 0;
  std::unordered_map<std::uint64_t, int> users_;
};

}  // namespace tessera::policies
