// The times at which one worker is free, in a schedule that is being built.
#pragma once

#include <algorithm>
#include <vector>

namespace tessera::policies {

/// The gaps are in order, in blocks that know their longest, so a search skips most of them.
class Timeline {
 public:
  /// No task is shorter than `shortest`, so gaps that are can be forgotten.
  explicit Timeline(double shortest) : shortest_(shortest) {}

  /// The first time from `ready` on at which the worker is free for so long.
  [[nodiscard]] double first_fit(double ready, double length) const {
    if (ready >= end_) return ready;
    for (auto block = first_reaching(blocks_, ready + length); block != blocks_.end(); ++block) {
      if (!may_hold(block->longest, length)) continue;
      for (auto gap = first_reaching(block->gaps, ready + length); gap != block->gaps.end();
           ++gap) {
        const double start = std::max(gap->start, ready);
        if (start + length <= gap->end) return start;
      }
    }
    return end_;
  }

  /// Takes a time that `first_fit` gave.
  void occupy(double start, double length) {
    const double finish = start + length;
    if (start >= end_) {
      if (may_hold(start - end_, shortest_)) {
        if (blocks_.empty()) blocks_.emplace_back();
        blocks_.back().gaps.push_back({end_, start});
        tidy(blocks_.size() - 1);
      }
      end_ = finish;
      return;
    }
    const auto block = first_reaching(blocks_, finish);
    const auto gap = first_reaching(block->gaps, finish);
    const Gap before{gap->start, start};
    gap->start = finish;
    if (may_hold(before.end - before.start, shortest_)) block->gaps.insert(gap, before);
    tidy(block - blocks_.begin());
  }

 private:
  struct Gap {
    double start;
    double end;
  };
  struct Block {
    std::vector<Gap> gaps;
    double longest = 0;
    double end = 0;
  };
  static constexpr std::size_t most_in_block = 48;

  template <class Range>
  static auto first_reaching(Range& range, double time) -> decltype(range.begin()) {
    return std::partition_point(range.begin(), range.end(),
                                [&](const auto& item) { return item.end < time; });
  }

  /// Allows for the rounding of a gap's length.
  [[nodiscard]] bool may_hold(double room, double length) const {
    return room + 1e-15 * (end_ + room) >= length;
  }

  void tidy(std::size_t index) {
    if (blocks_[index].gaps.size() > most_in_block) {
      std::vector<Gap>& gaps = blocks_[index].gaps;
      Block later{{gaps.begin() + most_in_block / 2, gaps.end()}};
      gaps.resize(most_in_block / 2);
      measure(*blocks_.insert(blocks_.begin() + index + 1, std::move(later)));
    }
    measure(blocks_[index]);
  }

  static void measure(Block& block) {
    block.end = block.gaps.back().end;
    block.longest = 0;
    for (const Gap& gap : block.gaps) block.longest = std::max(block.longest, gap.end - gap.start);
  }

  double shortest_;
  double end_ = 0;  // Of the last task.
  std::vector<Block> blocks_;
};

}  // namespace tessera::policies
