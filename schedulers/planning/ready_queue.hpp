// Ready tasks, most urgent first and otherwise in the order of their arrival.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <vector>

namespace tessera::policies {

template <class Item>
class ReadyQueue {
 public:
  [[nodiscard]] bool empty() const { return levels_.empty(); }

  void push(const Item& item, int priority) {
    if (!spare_.empty() && !levels_.contains(priority)) {
      spare_.back().key() = priority;
      levels_.insert(std::move(spare_.back()));
      spare_.pop_back();
    }
    levels_[priority].push_back(item);
  }

  /// The items of the highest priority, and that priority. The queue is not empty.
  [[nodiscard]] const std::deque<Item>& top_level() const { return levels_.begin()->second; }
  [[nodiscard]] int top_priority() const { return levels_.begin()->first; }

  /// Takes the first item that is `wanted`.
  std::optional<Item> pop(auto wanted) {
    for (auto level = levels_.begin(); level != levels_.end(); ++level) {
      std::deque<Item>& items = level->second;
      const auto found = std::ranges::find_if(items, wanted);
      if (found == items.end()) continue;
      const Item item = *found;
      items.erase(found);
      if (items.empty()) spare_.push_back(levels_.extract(level));
      return item;
    }
    return std::nullopt;
  }
  std::optional<Item> pop() {
    return pop([](const Item&) { return true; });
  }

 private:
  using Levels = std::map<int, std::deque<Item>, std::greater<>>;

  Levels levels_;                                  // None is empty.
  std::vector<typename Levels::node_type> spare_;  // Emptied levels, which save allocations.
};

}  // namespace tessera::policies
