// `tessera graph`: what a graph holds, and the same graph in Tessera's JSON.
#include <fmt/format.h>

#include <kit/runner.hpp>
#include <lab/command.hpp>
#include <lab/graphs.hpp>
#include <optional>

namespace tessera::lab {
namespace {

Answer run(const Call& call) {
  std::optional<AtomicFile> file;
  if (call.settings.has("output")) {
    const std::string& path = call.settings.text("output");
    kit::require_name_for(".json", "--output", path);
    if (const GraphSource source(call.arguments[0]); !source.generated)
      kit::spare_inputs("--output", path, {source.name});
    file.emplace(path);
  }
  const TaskGraph graph = load_graph(call.arguments[0]);
  if (file) {
    file->write(graph_json(graph));
    file->commit();
  }

  double work = 0;
  for (const double cost : graph.worker_costs) work += cost;
  if (graph.workers() > 0) work /= graph.workers();
  for (const TaskGraph::Task& task : graph.tasks)
    work += graph.workers() > 0 ? 0 : task.cost.value_or(0);
  double edge_cost = 0;
  double edge_bytes = 0;
  for (const TaskGraph::Edge& edge : graph.edges) {
    edge_cost += edge.cost;
    edge_bytes += edge.bytes;
  }
  Answer answer{.text = fmt::format("{:<12}{}\n", "name", graph.name),
                .json = Json::object({{"name", graph.name}})};
  const auto add = [&](const char* name, double value, bool always = false) {
    answer.json.set(name, value);
    if (always || value != 0) answer.text += fmt::format("{:<12}{:.12g}\n", name, value);
  };
  add("tasks", static_cast<double>(graph.tasks.size()));
  add("edges", static_cast<double>(graph.edges.size()), graph.data.empty());
  add("tiles", static_cast<double>(graph.data.size()));
  add("workers", graph.workers());
  add("work", work, true);
  add("edge_cost", edge_cost);
  add("edge_bytes", edge_bytes);
  return answer;
}

}  // namespace

Command graph_command() {
  return {.name = "graph",
          .summary = "Count what a task graph holds, or convert it",
          .arguments = {"GRAPH", "A file, a trace, or a generator such as cholesky:tiles=16"},
          .options = {{.name = "output",
                       .type = kit::Option::Type::text,
                       .help = "Write it in Tessera's JSON"}},
          .outputs = {"output"},
          .run = run};
}

}  // namespace tessera::lab
