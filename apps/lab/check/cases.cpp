// The graphs that a policy is tried on and scored by.
#include <fmt/core.h>

#include <lab/graphs.hpp>
#include <random>

#include "check.hpp"

namespace tessera::lab {
namespace {

using Id = TaskGraph::Id;

constexpr std::uint32_t cores = Kind(cpu).bit();
constexpr std::uint32_t gpus = Kind(cuda).bit();
// The data of every graph: the tiles of a matrix of 4 by 4, and then some vectors.
constexpr Id tiles = 16;
constexpr Id all_data = tiles + 4;

class Builder {
 public:
  explicit Builder(std::string name) {
    graph.name = std::move(name);
    graph.names = {"dense", "branchy"};
    graph.stores.push_back({.name = "A", .size = {1024, 1024, 1}, .tile = {256, 256, 1}});
    for (Id tile = 0; tile < tiles; ++tile) graph.data.push_back({256 * 256 * 8, 0, tile});
    graph.data.resize(all_data, {.bytes = 4096});
  }

  /// Until another is added, the caller may go on to change the task.
  TaskGraph::Task& add(std::initializer_list<TaskGraph::Use> uses = {}) {
    const auto number = static_cast<Id>(graph.tasks.size());
    graph.add_task({.name = graph.add_name(fmt::format("t{}", number)),
                    .kernel = number % 4 == 3 ? 1U : 0U,
                    .cost = 1,
                    .kinds = cores | gpus});
    for (const TaskGraph::Use& use : uses) graph.add_use(use.data, use.mode);
    return graph.tasks.back();
  }

  TaskGraph graph;
};

TaskGraph shaped(std::string name, Id count, const std::function<void(Builder&, Id)>& add) {
  Builder builder(std::move(name));
  for (Id task = 0; task < count; ++task) add(builder, task);
  return std::move(builder.graph);
}

/// Everything at once. The generator's own numbers are the same under every standard library.
TaskGraph random_graph(Id count, unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](Id limit) { return static_cast<Id>(random() % limit); };
  return shaped(fmt::format("{} random tasks", count), count, [&](Builder& builder, Id) {
    TaskGraph::Task& task = builder.add();
    task.cost = 0.25 * (1 + below(16));
    if (below(4) == 0) task.priority = static_cast<int>(below(21)) - 10;
    if (below(3) == 0) task.kinds = below(2) == 0 ? cores : gpus;
    if (below(8) == 0) task.worker = static_cast<int>(below(12));
    const Id first = below(all_data);
    for (Id use = 0, uses = below(4); use < uses; ++use) {
      const Mode mode = use > 0 ? Mode::read : (below(5) == 0 ? Mode::commute : Mode::write);
      builder.graph.add_use((first + 7 * use) % all_data, mode);
    }
  });
}

/// With a mean cost of 1, as the machines expect.
Workload workload(std::string name, std::string description, const std::string& machine,
                  const std::string& generator) {
  TaskGraph graph = load_graph(generator);
  double mean = 0;
  for (const TaskGraph::Task& task : graph.tasks)
    mean += task.cost.value() / static_cast<double>(graph.tasks.size());
  for (TaskGraph::Task& task : graph.tasks) *task.cost /= mean;
  for (TaskGraph::Edge& edge : graph.edges) edge.cost /= mean;
  graph.name = generator;
  return {std::move(name), std::move(description), &test_machine(machine),
          fitted_to(test_machine(machine), std::move(graph))};
}

std::string name_of_datum(const TaskGraph& graph, Id id) {
  const TaskGraph::Data& datum = graph.data[id];
  if (datum.store == TaskGraph::none) return fmt::format("x{}", id);
  const TaskGraph::Store& store = graph.stores[datum.store];
  const Index rows = (store.size.x + store.tile.x - 1) / store.tile.x;
  return fmt::format("{}({},{})", store.name, datum.tile % rows, datum.tile / rows);
}

}  // namespace

std::vector<TaskGraph> test_graphs() {
  using enum Mode;
  return {
      shaped("no task", 0, {}),
      shaped("one task", 1, [](Builder& b, Id) { b.add({{0, write}}); }),
      shaped("a chain", 6, [](Builder& b, Id) { b.add({{0, write}}); }),
      shaped("independent tasks", 12, [](Builder& b, Id i) { b.add({{i, write}}); }),
      shaped("tasks with no tile or no data", 8,
             [](Builder& b, Id i) { i % 2 == 0 ? b.add({{tiles + i / 2, write}}) : b.add(); }),
      shaped("a fork and a join", 10,
             [](Builder& b, Id i) {
               i % 9 == 0 ? b.add({{0, write}}) : b.add({{0, read}, {i, write}});
             }),
      shaped("priorities", 9,
             [](Builder& b, Id i) {
               b.add({{i, write}}).priority = (static_cast<int>(i * 4 % 9) - 4) * 1000;
             }),
      shaped("costs from 0 to 64", 9,
             [](Builder& b, Id i) { b.add({{i % 4, write}}).cost = i * i; }),
      shaped("tasks for one kind of worker", 12,
             [](Builder& b, Id i) { b.add({{i % 5, write}}).kinds = i % 2 == 0 ? cores : gpus; }),
      shaped("tasks for one worker", 12,
             [](Builder& b, Id i) { b.add({{i % 7, write}}).worker = static_cast<int>(11 - i); }),
      shaped("tasks that commute", 8, [](Builder& b, Id i) { b.add({{i % 2, commute}}); }),
      shaped("tasks with children", 12,
             [](Builder& b, Id i) {
               if (i % 4 == 0) b.add({{i % 8, write}});
               if (i % 4 != 0) b.add().parent = i % 4 == 3 ? i - 1 : i / 4 * 4;
             }),
      random_graph(40, 1),
      shaped("300 tasks that are ready together", 300, [](Builder& b, Id) { b.add({{0, read}}); }),
      random_graph(300, 2)};
}

std::vector<Workload> workloads() {
  return {
      workload("cores", "Cholesky on 8 cores", "sim-8", "cholesky:tiles=8"),
      workload("unequal", "a random graph on 3 unequal workers", "sim-unequal", "random:tasks=120"),
      workload("gpus", "Cholesky on 4 cores and 2 GPUs", "sim-mixed", "cholesky:tiles=12"),
      workload("copies", "a stencil on 4 cores and 2 GPUs", "sim-mixed",
               "stencil:tiles=6,steps=8")};
}

std::vector<std::string> describe_tasks(const TaskGraph& graph) {
  bool mixed = false;
  for (const TaskGraph::Task& task : graph.tasks) mixed |= (task.kinds & gpus) != 0;
  std::vector<std::string> lines;
  for (Id id = 0; id < graph.tasks.size(); ++id) {
    const TaskGraph::Task& task = graph.tasks[id];
    std::string facts;
    const auto add = [&](const std::string& fact) { facts += (facts.empty() ? "" : ", ") + fact; };
    for (const TaskGraph::Use& use : graph.uses_of(id)) {
      const char* verb =
          use.mode == Mode::read ? "reads" : (use.mode == Mode::commute ? "commutes on" : "writes");
      add(fmt::format("{} {}", verb, name_of_datum(graph, use.data)));
    }
    if (facts.empty()) add("uses no data");
    for (const TaskGraph::Edge& edge : graph.edges) {
      if (edge.to == id) add(fmt::format("follows {}", graph.name_of(edge.from)));
    }
    if (task.parent != TaskGraph::none) add(fmt::format("child of {}", graph.name_of(task.parent)));
    if (task.worker >= 0) add(fmt::format("only on worker {}", task.worker));
    if (mixed && task.kinds == gpus) add("only on a GPU");
    if (mixed && task.kinds == cores) add("only on a core");
    if (task.priority != 0) add(fmt::format("priority {}", task.priority));
    if (task.cost.value_or(1) != 1) add(fmt::format("cost {:.3g}", *task.cost));
    lines.push_back(fmt::format("{}: {}", graph.name_of(id), facts));
  }
  return lines;
}

}  // namespace tessera::lab
