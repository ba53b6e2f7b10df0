// A timeline as other tools want it: a lane for each stream, in which nothing overlaps.
#pragma once

#include <span>
#include <string>
#include <tessera/trace.hpp>
#include <vector>

namespace tessera::exports {

class Lanes {
 public:
  /// A time for which a task had its lane. A task that pauses has several.
  struct Slice {
    Trace::Time from;
    Trace::Time to;
    Trace::Node task;
    std::uint32_t lane;
  };
  struct Lane {
    std::string name;                     ///< "cpu0", or "cuda0 stream 1".
    std::vector<std::uint32_t> slices{};  ///< For `slice`, in the order of time.
  };

  /// Slices last at least `shortest`. One that would begin before the last has ended, as a device's
  /// clock can have it, begins then.
  Lanes(const Trace& trace, Trace::Time shortest);

  [[nodiscard]] const std::vector<Lane>& all() const { return lanes_; }
  [[nodiscard]] const Slice& slice(std::uint32_t index) const { return slices_[index]; }
  /// At least one.
  [[nodiscard]] std::span<const Slice> slices_of(Trace::Node task) const {
    return {&slices_[first_of_[task]], first_of_[task + 1] - first_of_[task]};
  }

 private:
  void put_in_order(Lane& lane, Trace::Time shortest);

  std::vector<Lane> lanes_;
  std::vector<Slice> slices_;  // Task by task.
  std::vector<std::uint32_t> first_of_;
};

}  // namespace tessera::exports
