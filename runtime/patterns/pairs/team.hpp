// The ranks that share a call of the pair helper.
#pragma once

#include <tessera/detail/pair_job.hpp>
#include <tessera/ranks.hpp>
#include <vector>

namespace tessera::detail {

/// With one rank, or inside a task, the team is rank 0 alone, and the caller takes itself for it.
class Team {
 public:
  /// Every rank makes it. It throws unless all have the same bodies and `settings`, and may point
  /// the job at a copy of the bodies that it keeps.
  Team(Runtime& rt, PairJob& job, std::span<const double> settings);

  [[nodiscard]] int self() const { return self_; }
  /// Of all ranks together.
  [[nodiscard]] Index cores() const { return cores_; }
  /// The ranks that have cores. If none has, rank 0, whose first submit says so.
  [[nodiscard]] const std::vector<int>& members() const { return members_; }
  /// The member that gets item `index`, if each gets a run of the `count` items.
  [[nodiscard]] int member_for(Index index, Index count) const {
    return members_[index * std::ssize(members_) / count];
  }
  [[nodiscard]] std::optional<int> first_with_gpu() const { return first_with_gpu_; }

  void give(const Handle& data, const Owners& owners) const {
    if (has_other_ranks_) distribute(rt_, data, owners);
  }

  /// Calls `step` to submit a step, whose tasks take the number that it is passed, so that `steps`
  /// of them run. Ranks do not replay, since each would then visit the tasks of all.
  void repeat(Index steps, const auto& step) const {
    if (steps > 1 && !has_other_ranks_)
      return rt_.replay(rt_.record([&] { step(iteration); }), static_cast<std::size_t>(steps));
    for (Index number = 0; number < steps; ++number) step(static_cast<std::size_t>(number));
  }

  /// Calls `submit` and waits. It waits even if `submit` throws, because the tasks point at the
  /// job. A `LostBody` arrives as one on every rank.
  void submit_and_wait(const std::function<void()>& submit) const;

 private:
  void compare_bodies(PairJob& job);
  void share_lost_body(const LostBody* own) const;

  Runtime& rt_;
  bool has_other_ranks_;
  int self_ = 0;
  Index cores_ = 0;
  std::vector<int> members_;
  std::optional<int> first_with_gpu_;
  std::vector<std::byte> bodies_;
};

}  // namespace tessera::detail
