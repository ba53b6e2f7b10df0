// Joins the ranks' watchers, on a network and a thread of its own, so that it goes on while the
// program computes, waits or is paused.
//
//   L1. It goes in rounds. Rank 0 sends each other rank what the user has set, and each answers
//       with its news. So nothing piles up, and nothing overtakes.
//   L2. A rank that leaves says so in its answer, and the next round is the last for all. Closing a
//       network is collective, but this way it waits for no rank's program.
#pragma once

#include <atomic>
#include <tessera/network.hpp>
#include <thread>

#include "live/watcher.hpp"

namespace tessera::live {

class Link {
 public:
  /// Collective. Null if the process is alone.
  static std::unique_ptr<Link> open(Watcher& watcher, const Communicator& ranks);

  Link(Watcher& watcher, Network& network, std::unique_ptr<Network> owned);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { leave(); }

  [[nodiscard]] bool leads() const { return leads_; }

 private:
  void lead();
  void follow();
  Packet next_packet();
  void leave();

  Watcher& watcher_;
  Network& network_;
  std::unique_ptr<Network> owned_;
  const bool leads_;
  std::atomic<bool> leaving_ = false;
  std::thread thread_;
};

}  // namespace tessera::live
