#include "processors.hpp"

#include "placement.hpp"

namespace tessera::drivers {
namespace {

class HostProcessors final : public Processors {
 public:
  std::vector<WorkerInfo> place(std::optional<int> count) override {
    if (count == 0) return {};
    // The machine stays as it is, but the limits can change between one runtime and the next.
    static const Topology topology = load_topology();
    seats_ = plan_seats(topology, {allowed_processors(), cgroup_quota(), local_ranks()}, count);
    std::vector<WorkerInfo> workers;
    workers.reserve(seats_.size());
    for (const Seat& seat : seats_) {
      workers.push_back({.description = topology.model,
                         .processor = seat.where.processor,
                         .core = seat.where.core,
                         .cache = seat.where.cache,
                         .numa_node = seat.where.numa_node});
    }
    return workers;
  }

  void bind(const WorkerInfo& worker) noexcept override {
    // CPU workers come first, so a worker's index is its seat's.
    if (worker.index >= std::ssize(seats_)) return;
    const Seat& seat = seats_[worker.index];
    if (!seat.processors.empty()) confine_to(seat.processors);
  }

 private:
  std::vector<Seat> seats_;
};

}  // namespace

std::unique_ptr<Processors> make_processors() { return std::make_unique<HostProcessors>(); }

}  // namespace tessera::drivers
