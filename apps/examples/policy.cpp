// A whole scheduling policy, and a program that uses it.
#include <cstdio>
#include <tessera/scheduler.hpp>
#include <tessera/tessera.hpp>
#include <vector>
namespace ts = tessera;

class LongestFirst final : public ts::Scheduler {
 public:
  void push(ts::Task task) override { ready_.push_back(task); }

  std::optional<ts::Task> pop(ts::Worker worker) override {
    auto best = ready_.end();
    for (auto task = ready_.begin(); task != ready_.end(); ++task) {
      if (worker.can_run(*task) && (best == ready_.end() || task->cost() > best->cost()))
        best = task;
    }
    if (best == ready_.end()) return std::nullopt;
    const ts::Task task = *best;
    ready_.erase(best);
    return task;
  }

 private:
  std::vector<ts::Task> ready_;
};
TESSERA_SCHEDULER(LongestFirst, "longest", "The ready task of the greatest cost first")

int main() {
  ts::Runtime rt({.scheduler = "longest", .cpus = 1});
  auto gate = rt.value<int>();
  auto held = rt.acquire(ts::write(gate));  // So that all the tasks become ready together.
  const auto job = [](const int& /*gate*/, int size) { std::printf("job of size %d\n", size); };
  for (const int size : {2, 9, 5}) rt.submit("job", job, ts::read(gate), size, ts::cost(size));
  held.release();
  rt.wait();
}
