// StarPU's `dmda`, sorted (Augonnet, Clet-Ortega, Thibault and Namyst, "Data-aware task scheduling
// on multi-accelerator based platforms", ICPADS 2010, describes the placement).
//
// A worker's queue is in order of priority. Among the first tasks of the highest, the worker takes
// the one that has the least left to fetch.
#include "dmda.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

// Each look costs a query, and the tasks at the front were prefetched first.
constexpr std::size_t looks = 8;

class Dmdas final : public Dmda {
  void enqueue(ReadyQueue<Placed>& queue, const Placed& placed) override {
    queue.push(placed, placed.task.priority());
  }

  std::optional<Placed> dequeue(ReadyQueue<Placed>& queue, Worker worker) override {
    const std::deque<Placed>& urgent = queue.top_level();
    Task best = urgent.front().task;
    double least = best.transfer_time(worker);
    for (std::size_t next = 1; next < std::min(urgent.size(), looks) && least > 0; ++next) {
      const double transfer = urgent[next].task.transfer_time(worker);
      if (transfer >= least) continue;
      least = transfer;
      best = urgent[next].task;
    }
    return queue.pop([&](const Placed& placed) { return placed.task == best; });
  }
};

}  // namespace

std::unique_ptr<Scheduler> make_dmdas() { return std::make_unique<Dmdas>(); }

}  // namespace tessera::policies
