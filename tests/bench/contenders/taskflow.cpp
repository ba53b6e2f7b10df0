// Taskflow: a graph built and run, a graph run again, `dependent_async`, and task groups.
#include <ranges>
#include <taskflow/taskflow.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

tf::Executor* executor = nullptr;

class Graph final : public Runner {
 public:
  Graph(const Shape& shape, bool replay) : shape_(shape), edges_(shape), replay_(replay) {
    tasks_.reserve(shape.steps.size());
    if (replay_) build();
  }

  void run() override {
    if (!replay_) build();
    executor->run(taskflow_).wait();
  }
  void tidy() override {
    if (!replay_) taskflow_.clear();
  }

 private:
  void build() {
    tasks_.clear();
    for (const Step& step : shape_.steps) {
      tf::Task task = taskflow_.emplace([step] { execute(step); });
      for (const auto before : edges_.predecessors(tasks_.size())) tasks_[before].precede(task);
      tasks_.push_back(task);
    }
  }

  const Shape& shape_;
  Edges edges_;
  bool replay_;
  tf::Taskflow taskflow_;
  std::vector<tf::Task> tasks_;
};

class Async final : public Runner {
 public:
  explicit Async(const Shape& shape) : shape_(shape), edges_(shape) {
    tasks_.reserve(shape.steps.size());
  }

  void run() override {
    for (const Step& step : shape_.steps) {
      // A view, since copying the handles would cost two atomic operations for each.
      auto before = edges_.predecessors(tasks_.size()) |
                    std::views::transform([&](auto i) -> tf::AsyncTask& { return tasks_[i]; });
      tasks_.push_back(executor->silent_dependent_async([step] { execute(step); }, before.begin(),
                                                        before.end()));
    }
    executor->wait_for_all();
  }
  void tidy() override { tasks_.clear(); }

 private:
  const Shape& shape_;
  Edges edges_;
  std::vector<tf::AsyncTask> tasks_;
};

class Group {
 public:
  void run(auto function) { group_.silent_async(std::move(function)); }
  void wait() { group_.corun(); }

 private:
  tf::TaskGroup group_ = executor->task_group();
};
template <std::size_t capacity>
using Children = ThroughLocals<Group, capacity>;

void program(const Request& request) {
  tf::Executor workers(request.cpus);
  executor = &workers;
  Contender contender;
  contender.about = std::string("Taskflow ") + tf::version();
  contender.make_runner = [&](const Shape& shape) -> std::unique_ptr<Runner> {
    if (request.mode == "async") return std::make_unique<Async>(shape);
    return std::make_unique<Graph>(shape, request.mode == "replay");
  };
  contender.recurse = [&](const Recursion& recursion) {
    return workers.async([&] { return solve<Children>(recursion); }).get();
  };
  contender.one_task = [&](std::uint64_t& counter) {
    workers.silent_async([&counter] { ++counter; });
    workers.wait_for_all();
  };
  measure(request, contender);
  executor = nullptr;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, bench::program); }
