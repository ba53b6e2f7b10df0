// A queue with the fault that its parameter names, for the tests of `tessera check`.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <random>
#include <tessera/scheduler.hpp>

namespace tessera {
namespace {

class Faulty final : public Scheduler {
 public:
  ~Faulty() override {
    if (is("destructor")) std::abort();
  }

  [[nodiscard]] Traits traits() const override {
    return {.concurrent = is("concurrent") || is("both"),
            .takes_parameter = true,
            .sees_window = is("early") || is("both")};
  }

  void start(const Setup& setup) override {
    fault_ = setup.parameter;
    setup_.emplace(setup);
    if (is("start")) std::raise(SIGSEGV);
  }

  void announce(std::span<const Task> tasks) override {
    ready_.insert(ready_.begin(), tasks.rbegin(), tasks.rend());
  }

  void push(Task task) override {
    const std::lock_guard lock(mutex_);
    if (is("early") || (is("loses") && ready_.size() == 2)) return;
    if (is("throws") && task.priority() < 0) throw std::out_of_range("no such queue");
    if (is("exits")) std::exit(0);
    if (is("window")) std::ignore = task.successors();
    if (is("tile")) std::ignore = task.tile().value();
    if (is("time")) std::ignore = task.predicted_time(setup_->machine.workers[0]).value();
    if ((is("crashes") || is("concurrent")) && task.cost() > 50) {
      std::puts("about to crash");
      std::raise(SIGSEGV);
    }
    if (is("blocks") && !ready_.empty()) pause();
    std::size_t place = ready_.size();
    if (is("dice")) place = std::random_device{}() % (place + 1);
    ready_.insert(ready_.begin() + place, task);
  }

  std::optional<Task> pop(Worker worker) override {
    const std::lock_guard lock(mutex_);
    for (volatile bool spin = is("loops") && ready_.size() > 1; spin;) {
    }
    if (is("stalls")) {
      setup_->ask_again_at(setup_->now() + 1e-3);
      return std::nullopt;
    }
    if (is("ignores-gpus") && worker.kind() != cpu) return std::nullopt;
    const auto found = std::ranges::find_if(
        ready_, [&](Task task) { return is("misplaces") || worker.can_run(task); });
    if (found == ready_.end()) return std::nullopt;
    const Task task = *found;
    if (!is("repeats")) ready_.erase(found);
    return task;
  }

  void done(Task /*task*/, Worker worker) override {
    if (is("small-array") && worker.index() >= 64) std::abort();
  }

 private:
  [[nodiscard]] bool is(std::string_view fault) const { return fault_ == fault; }

  std::string fault_;
  std::optional<Setup> setup_;
  std::mutex mutex_;
  std::deque<Task> ready_;
};

}  // namespace
}  // namespace tessera

TESSERA_SCHEDULER(tessera::Faulty, "faulty", "A queue with a planted fault")
