// For data that does not fit a device, after DARTS (Gonthier, Marchal and Thibault, "A scheduler to
// foster data locality for GPU and out-of-core task-based linear algebra applications", JPDC 2025).
//
// A worker first takes the tasks whose inputs are in its memory. When there is none, it picks the
// data before the task: the one missing input that lets it run the most tasks for each byte
// fetched. The paper also chooses what to evict; here the runtime evicts the least recently used.
// Cores get only the tasks that no device can run, since helping would pull data back.
#include <list>
#include <map>
#include <unordered_map>

#include "planning/parameters.hpp"
#include "planning/shared_queue.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

/// What a memory should hold, going by the tasks that its workers were given.
class Contents {
 public:
  explicit Contents(std::size_t room) : room_(room > 0 ? room : SIZE_MAX) {}

  [[nodiscard]] bool has(const Datum& datum) const { return places_.contains(datum.key); }

  void use(const Datum& datum) {
    drop(datum);
    places_[datum.key] = by_age_.insert(by_age_.end(), datum);
    bytes_ += datum.bytes;
    while (bytes_ > room_ || places_.size() > most_remembered) drop(by_age_.front());
  }

  void drop(const Datum& datum) {
    const auto place = places_.extract(datum.key);
    if (!place) return;
    bytes_ -= place.mapped()->bytes;
    by_age_.erase(place.mapped());
  }

 private:
  // A policy does not hear of data that is freed, so a large memory would fill with old names.
  static constexpr std::size_t most_remembered = 1 << 16;

  std::size_t room_;
  std::size_t bytes_ = 0;
  std::list<Datum> by_age_;
  std::unordered_map<std::uint64_t, std::list<Datum>::iterator> places_;
};

class Darts final : public Scheduler {
 public:
  [[nodiscard]] Traits traits() const override { return {.ready_when_queued = true}; }

  void start(const Setup& setup) override {
    reach_ = static_cast<int>(number_between(setup, "reach", 1024, 1, 1e9));
    for (const Memory& memory : setup.machine.memories) contents_.emplace_back(memory.bytes);
    for (const Worker worker : setup.machine.workers) {
      if (worker.kind() != cpu) devices_.push_back(worker);
    }
    for_cores_ = SharedQueue(setup.machine.workers);
  }

  void push(Task task) override {
    const auto runs = [&](Worker worker) { return worker.can_run(task); };
    if (devices_.empty() ? contents_.size() == 1 : std::ranges::none_of(devices_, runs))
      return for_cores_.push({task, task.priority()});
    ready_.emplace(Order(-std::int64_t{task.priority()}, arrivals_++), Waiting{task, task.data()});
  }

  std::optional<Task> pop(Worker worker) override {
    if (const auto next = for_cores_.pop(worker)) {
      if (contents_.size() > 1) record(next->task.data(), worker);
      return next->task;
    }
    if (worker.kind() == cpu && !devices_.empty()) return std::nullopt;
    const auto chosen = choose(worker);
    if (chosen == ready_.end()) return std::nullopt;
    const Task task = chosen->second.task;
    record(chosen->second.data, worker);
    ready_.erase(chosen);
    return task;
  }

  [[nodiscard]] std::vector<Counter> counters() const override {
    return {{"inputs fetched", fetched_}, {"inputs reused", reused_}};
  }

 private:
  struct Waiting {
    Task task;
    std::vector<Datum> data;
  };
  using Order = std::pair<std::int64_t, std::uint64_t>;  // By priority, then by arrival.
  using Ready = std::map<Order, Waiting>;

  Ready::iterator choose(Worker worker) {
    const Contents& contents = contents_[worker.memory()];
    // For each missing input: the tasks that lack nothing else, for each byte, and the first one.
    std::unordered_map<std::uint64_t, std::pair<double, Ready::iterator>> gains;
    std::pair best(0.0, ready_.end());
    std::pair least_missing(SIZE_MAX, ready_.end());
    int looked_at = 0;
    for (auto entry = ready_.begin(); entry != ready_.end() && looked_at < reach_; ++entry) {
      if (!worker.can_run(entry->second.task)) continue;
      ++looked_at;
      const Datum* missing = nullptr;
      std::size_t bytes = 0;
      for (const Datum& datum : entry->second.data) {
        if (!datum.read || contents.has(datum)) continue;
        missing = &datum;
        bytes += datum.bytes;
      }
      if (bytes == 0) return entry;
      if (bytes < least_missing.first) least_missing = {bytes, entry};
      if (bytes > missing->bytes) continue;
      auto& gain = gains.try_emplace(missing->key, 0.0, entry).first->second;
      gain.first += 1 / static_cast<double>(bytes);
      if (gain.first > best.first) best = gain;
    }
    return best.second != ready_.end() ? best.second : least_missing.second;
  }

  void record(const std::vector<Datum>& data, Worker worker) {
    Contents& here = contents_[worker.memory()];
    for (const Datum& datum : data) {
      if (datum.read) ++(here.has(datum) ? reused_ : fetched_);
    }
    for (const Datum& datum : data) {
      if (datum.written) {
        for (Contents& contents : contents_) contents.drop(datum);
      }
      here.use(datum);
    }
  }

  int reach_ = 0;
  std::vector<Worker> devices_;
  std::vector<Contents> contents_;  // For each memory.
  SharedQueue for_cores_;
  Ready ready_;
  std::uint64_t arrivals_ = 0;
  double fetched_ = 0;
  double reused_ = 0;
};

}  // namespace

std::unique_ptr<Scheduler> make_darts() { return std::make_unique<Darts>(); }

}  // namespace tessera::policies
