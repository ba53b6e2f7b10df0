// Run times, learnt while the program runs, by task name, size of data and kind of worker.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <tessera/spin_lock.hpp>
#include <unordered_map>
#include <vector>

#include "record.hpp"

namespace tessera::detail {

/// The times of one sort of task, for a cost hint of 1. Any thread.
class Model {
 public:
  [[nodiscard]] std::optional<double> predict(Kind kind) const;
  void add(Kind kind, double seconds);

 private:
  /// The estimate is the median of the latest few, so one slow call does not move it.
  struct Samples {
    Kind kind;
    std::array<double, 5> latest{};
    std::size_t count = 0;
    double estimate = 0;
    std::size_t others_since = 0;  ///< Samples on other kinds since the last one on this kind.
    std::size_t trusted_for = 64;  ///< After so many of those, this kind gets another chance.
  };

  mutable SpinLock lock_;
  std::vector<Samples> kinds_;
};

class CostModel {
 public:
  /// Valid as long as the cost model. Any thread.
  Model& model_of(const Record& record);

 private:
  SpinLock lock_;
  std::unordered_map<std::size_t, Model> models_;
};

}  // namespace tessera::detail
