// The two methods of the pair helper, whose calls are in pairs.hpp.
#pragma once

#include <optional>
#include <string>
#include <tessera/error.hpp>
#include <tessera/kernel.hpp>
#include <tessera/pair_math.hpp>

namespace tessera {

/// Every body meets every other.
struct AllPairs {
  Index tile = 0;            ///< Bodies in a tile. 0 picks it from their number alone.
  std::optional<Kind> on{};  ///< `cpu` or `cuda`. By default, a GPU if there is work enough.
};

/// A body meets those that are nearer than `cutoff`.
struct Cells {
  double cutoff = 0;
  Vec3<double> period{};     ///< The length of each periodic axis, and 0 for an open one.
  Vec3<double> origin{};     ///< Where each periodic axis starts.
  std::optional<Kind> on{};  ///< As for `AllPairs`.
};

/// A body has no cell, because its position is NaN or infinite.
class LostBody : public Error {
 public:
  LostBody(const std::string& message, Index body) : Error(message), body(body) {}
  Index body;
};

}  // namespace tessera
