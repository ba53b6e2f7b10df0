// The attachments that are open in one scope, so that overlapping ones can be refused.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "store.hpp"

namespace tessera::detail {

/// Not synchronised.
class Loans {
 public:
  /// Throws if the store's memory overlaps an open loan.
  void add(Store& store);
  void remove(Store& store);
  [[nodiscard]] std::vector<Store*> open() const;

 private:
  struct Interval {
    const std::byte* end;
    Store* store;
  };
  std::map<const std::byte*, Interval> intervals_;  // By their start. They never overlap.
  std::vector<Store*> empty_;                       // Loans of no elements have no interval.
};

}  // namespace tessera::detail
