// oneTBB: a flow graph built and run, a flow graph run again, and `task_group`.
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

namespace flow = tbb::flow;

class Graph final : public Runner {
 public:
  Graph(const Shape& shape, bool replay) : shape_(shape), edges_(shape), replay_(replay) {
    nodes_.reserve(shape.steps.size());
    for (std::size_t task = 0; task < shape.steps.size(); ++task) {
      if (edges_.predecessors(task).empty()) roots_.push_back(task);
    }
    if (replay_) build();
  }

  void run() override {
    if (!replay_) build();
    for (const std::size_t root : roots_) nodes_[root].try_put({});
    graph_.wait_for_all();
  }
  void tidy() override {
    if (!replay_) nodes_.clear();
  }

 private:
  void build() {
    for (const Step& step : shape_.steps) {
      const auto predecessors = edges_.predecessors(nodes_.size());
      auto& node = nodes_.emplace_back(graph_, [step](flow::continue_msg) { execute(step); });
      for (const auto before : predecessors) flow::make_edge(nodes_[before], node);
    }
  }

  const Shape& shape_;
  Edges edges_;
  bool replay_;
  std::vector<std::size_t> roots_;
  flow::graph graph_;
  // Not `lightweight` nodes: those run all of a node's successors on its own thread.
  std::vector<flow::continue_node<flow::continue_msg>> nodes_;
};

template <std::size_t capacity>
using Children = ThroughLocals<tbb::task_group, capacity>;

void program(const Request& request) {
  // The calling thread is one of the arena's threads.
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, request.cpus);
  tbb::task_arena arena(request.cpus);
  arena.execute([&] {
    tbb::task_group group;
    Contender contender;
    contender.about = std::string("oneTBB ") + TBB_runtime_version();
    contender.make_runner = [&](const Shape& shape) {
      return std::make_unique<Graph>(shape, request.mode == "replay");
    };
    contender.recurse = solve<Children>;
    contender.one_task = [&](std::uint64_t& counter) {
      group.run([&counter] { ++counter; });
      group.wait();
    };
    measure(request, contender);
  });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, bench::program); }
