// Where data is, and when copies of it arrive.
//
// As in the runtime, a datum has a replica in any number of memories, a writer leaves only its own,
// and a device's memory evicts what was used longest ago. A *host* is a memory that no device has.
// Copies pass through hosts where there is no direct link, and hosts evict nothing.
//
// A link and each of its buses carry one copy at a time. A copy books the first time in which all
// of them are free, so its times are known when it is asked for, unless its source waits for a task
// that is queued on a device.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "dag.hpp"

namespace tessera::sim {

/// The times in which a link or a bus is taken.
class Bookings {
 public:
  /// The first time from `start` on at which it is free for so long.
  [[nodiscard]] double first_free(double start, double length) const;
  void book(double start, double end, double now);

 private:
  std::map<double, double> starts_;  // By their ends. Bookings that touch are one.
};

class Memories {
 public:
  struct Copy {
    Id datum;
    int from;
    int to;
    double bytes;
    double start;
    double end;
  };
  /// The replicas that a task keeps in its memory.
  using Pins = std::vector<Id>;

  /// Throws an `Error` if the hosts cannot hold the data, or if links are missing.
  Memories(const Dag& dag, const Platform& platform, const double& now, bool keep_copies);

  /// Makes room for the task's data and sends for it. False if other tasks' data leaves no room.
  bool stage(Id task, int memory, bool on_device, Pins& pins);
  /// When all will be there. Call it once, when the task's predecessors have ended.
  double arrival(Id task, int memory, const Pins& pins);
  /// The task has ended: its data may go, and copies that waited for it start.
  void release(Id task, Pins& pins);
  void prefetch(Id task, int memory);
  /// When the data will be in the first host.
  double bring_home(const TaskGraph::Hold& hold);

  [[nodiscard]] double transfer_time(Id task, int memory) const;
  [[nodiscard]] double bytes_present(Id task, int memory) const;

  double bytes_moved = 0;
  double pinned_in_prefetch = 0;  ///< Seconds.
  std::size_t evictions = 0;
  std::vector<Copy> copies;

 private:
  struct Replica {
    Id datum = none;
    int memory = 0;
    Id next = none;  ///< Of the same datum. A stale replica is in no list, and goes with its pins.
    Id older = none;
    Id newer = none;
    Id writer = none;  ///< The queued task whose end its contents wait for.
    int pins = 0;
    bool stale = false;
    double arrives = 0;
  };
  struct Space {
    bool host = true;
    int home = 0;  ///< The nearest host.
    double room = 0;
    Id oldest = none;
    Id newest = none;
  };
  struct Route {
    int last_link = -1;
    double latency = 0;
    double seconds_per_byte = 0;
    [[nodiscard]] double time(double bytes) const { return latency + bytes * seconds_per_byte; }
  };
  struct Waiting {
    Id from;
    Id to;
    int link;
  };

  void find_routes(const Platform& platform);
  [[nodiscard]] const Route& route(int from, int to) const {
    return routes_[from * spaces_.size() + to];
  }
  [[nodiscard]] Id find(Id datum, int memory) const;
  [[nodiscard]] int source(Id datum, int memory) const;
  [[nodiscard]] double missing_bytes(Id task, int memory) const;

  Id add(Id datum, int memory, double arrives);
  void touch(Id replica);
  void unlink(Id replica);
  void invalidate(Id replica);
  void keep_only(Id datum, Id replica);
  void unpin(Id replica);
  std::optional<double> make_room(int memory, double bytes);
  Id fetch(Id datum, int memory, double earliest);
  double send(Id datum, double bytes, int link, double earliest);
  void pin_host(Id datum);
  double send_strip(Id datum, int from, int to);

  const Dag& dag_;
  const std::vector<Link>& links_;
  const double& now_;
  bool keep_copies_;
  std::vector<double> pin_time_;  // For each store, until it is pinned.
  double pinning_ = 0;            // Seconds so far.
  double pinned_at_ = 0;          // No copy starts before.
  std::vector<Space> spaces_;
  std::vector<Route> routes_;
  std::vector<std::vector<int>> channels_;  // For each link: itself, and its buses.
  std::vector<Bookings> bookings_;          // For each channel.
  std::vector<Replica> replicas_;
  std::vector<Id> spare_;
  std::vector<Id> first_;                                 // For each datum.
  std::unordered_map<Id, std::vector<Waiting>> waiting_;  // By the task that they wait for.
};

}  // namespace tessera::sim
