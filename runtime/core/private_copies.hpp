// The private copies that one scope keeps for its reductions. See `PrivateCopy`.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <tessera/detail/draft.hpp>

namespace tessera::detail {

/// The copies for one target, the one that has been idle longest first.
struct CopyRing {
  std::mutex mutex;
  std::deque<Handle> copies;
  std::weak_ptr<const void> target;  ///< Expires with the data.
  std::size_t bytes = 0;             ///< Guarded by the mutex of `CopyRings`.
};

struct CopyRings {
  /// A runtime, a store of it, and a box of that.
  using Key = std::array<Index, 8>;

  /// Lets go of the copies if they take more than `most_bytes`. Tasks keep those that they use.
  void trim(std::size_t most_bytes);
  /// Now and then, lets go of the copies of data that no longer exists.
  void prune();

  std::mutex mutex;
  std::map<Key, std::shared_ptr<CopyRing>> rings;
  std::atomic<std::size_t> bytes{0};
  std::size_t bytes_after_pruning = 0;
};

}  // namespace tessera::detail
