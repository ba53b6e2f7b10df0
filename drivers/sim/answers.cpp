// What a policy may ask of a simulated task.
#include <algorithm>
#include <cmath>
#include <tessera/detail/policy_faults.hpp>

#include "simulator.hpp"

namespace tessera::sim {
namespace {

/// The first datum that the task writes, or else the first that it reads, among those wanted.
Id leading_datum(const TaskGraph& graph, Id task, auto wanted) {
  Id read = none;
  for (const TaskGraph::Use& use : graph.uses_of(task)) {
    if (use.strip || !wanted(graph.data[use.data])) continue;
    if (is_written(use.mode)) return use.data;
    if (read == none) read = use.data;
  }
  return read;
}

/// Its store's number, or else one of its own after those.
std::uint64_t data_id_of(const TaskGraph& graph, Id datum) {
  const Id store = datum < graph.data.size() ? graph.data[datum].store : none;
  return store == none ? graph.stores.size() + datum : store;
}

}  // namespace

std::string_view Simulator::name(Handle task) const { return graph_.name_of(task); }
std::uint64_t Simulator::sequence(Handle task) const { return dag_.sequence[task]; }
int Simulator::priority(Handle task) const { return graph_.tasks[task].priority; }
std::size_t Simulator::bytes(Handle task) const { return whole(dag_.footprint(task)); }
bool Simulator::for_any_cpu(Handle task) const { return timings_.for_any_cpu(task); }
bool Simulator::can_run(Handle task, Worker worker) const {
  return timings_.can_run(task, index_of(worker));
}

double Simulator::cost(Handle task) const {
  const TaskGraph::Task& given = graph_.tasks[task];
  return given.kernel == none ? given.cost.value_or(given.work) : given.work;
}

std::optional<TilePosition> Simulator::tile(Handle task) const {
  const Id datum = leading_datum(graph_, task, [&](const TaskGraph::Data& data) {
    if (data.store == none) return false;
    const std::string_view what = graph_.stores[data.store].what;
    return what == "matrix" || what == "grid";
  });
  if (datum == none) return std::nullopt;
  return tile_of(graph_, datum);
}

std::optional<std::uint64_t> Simulator::data_id(Handle task) const {
  const Id datum = leading_datum(graph_, task, [](const TaskGraph::Data&) { return true; });
  if (datum == none) return std::nullopt;
  return data_id_of(graph_, datum);
}

std::optional<Worker> Simulator::released_by(Handle task) const {
  const int worker = nodes_[task].released_by;
  return worker < 0 ? std::nullopt : std::optional(worker_of(worker));
}

std::vector<Datum> Simulator::data(Handle task) const {
  std::vector<Datum> data;
  dag_.for_each_datum(task, [&](Id datum, Mode mode) {
    Datum& added = data.emplace_back(
        Datum{datum, whole(dag_.bytes_of(datum)), is_read(mode), is_written(mode)});
    added.data_id = data_id_of(graph_, datum);
    if (added.data_id >= graph_.stores.size()) return;
    const TaskGraph::Store& store = graph_.stores[added.data_id];
    const Index3 index = tile_of(graph_, datum).index;
    added.name = store.name;
    added.whole = store.size;
    added.matrix = store.what == "matrix";
    for (int axis = 0; axis < 3; ++axis) {
      added.box.origin[axis] = index[axis] * store.tile[axis];
      added.box.size[axis] = std::min(store.tile[axis], store.size[axis] - added.box.origin[axis]);
    }
  });
  return data;
}

std::optional<double> Simulator::predicted_time(Handle task, Worker worker) const {
  asked_for_times_ = true;
  const double seconds = timings_.predicted(task, index_of(worker));
  return std::isnan(seconds) ? std::nullopt : std::optional(seconds);
}

double Simulator::transfer_time(Handle task, Worker worker) const {
  return std::max(edges_arrive(task, index_of(worker)) - now_,
                  memories_ ? memories_->transfer_time(task, memory_of(index_of(worker))) : 0);
}

std::size_t Simulator::bytes_present(Handle task, Worker worker) const {
  if (memories_) return whole(memories_->bytes_present(task, memory_of(index_of(worker))));
  double bytes = 0;
  if (!paper_model_) {
    dag_.for_each_datum(
        task, [&](Id datum, Mode mode) { bytes += is_read(mode) ? dag_.bytes_of(datum) : 0; });
    return whole(bytes);
  }
  for (const Dag::Arc arc : dag_.predecessors[task]) {
    const TaskGraph::Edge* edge = dag_.edge_of(arc.datum);
    if (edge != nullptr && result_.runs[arc.node].worker == index_of(worker)) bytes += edge->cost;
  }
  return whole(bytes);
}

void Simulator::prefetch(Handle task, Worker worker) {
  if (memories_ && nodes_[task].stage == Stage::ready && can_run(task, worker))
    memories_->prefetch(task, memory_of(index_of(worker)));
}

void Simulator::note(Handle task, std::string_view text) {
  if (!options_.trace.empty()) notes_.emplace_back(task, text);
}

void Simulator::require_window(Id task, std::string_view question) const {
  // While the policy starts it has no task to ask about, so it is there.
  if (!policy_of(task).sees_window()) throw detail::policy_fault::no_window(question);
}

double Simulator::run_time(Handle task) const {
  require_window(task, "run_time");
  const int worker = result_.runs[task].worker;
  return worker < 0 ? 0 : timings_.actual(task, worker);
}

std::size_t Simulator::slot(Handle task) const {
  require_window(task, "slot");
  return slots_.empty() ? task : slots_[task];
}

std::vector<Edge> Simulator::predecessors(Handle task) const {
  require_window(task, "predecessors");
  return neighbours(task, dag_.predecessors);
}

std::vector<Edge> Simulator::successors(Handle task) const {
  require_window(task, "successors");
  return neighbours(task, dag_.successors);
}

/// Those that the policy has heard of and that are not done, each once, in submission order.
std::vector<Edge> Simulator::neighbours(Id task, const Lists<Dag::Arc>& arcs) const {
  std::vector<Edge> edges;
  edges.reserve(arcs[task].size());
  const auto add = [&](Dag::Arc arc) {
    const Stage stage = nodes_[arc.node].stage;
    if (stage == Stage::unsubmitted || stage == Stage::done ||
        !policy_of(task).is_exclusive(timings_.for_a_device(arc.node))) {
      return;
    }
    const TaskGraph::Edge* edge = dag_.edge_of(arc.datum);
    const double weight = edge != nullptr ? edge->cost : 0;
    // A task is a handle that can also prefetch, which needs the simulator as it is: not constant.
    edges.push_back({const_cast<Simulator*>(this)->task_of(arc.node),
                     paper_model_ ? weight : dag_.bytes_of(arc.datum)});
  };
  for (const Dag::Arc arc : arcs[task]) {
    if (arc.node < dag_.tasks) {
      add(arc);
    } else if (!apart_ || dag_.message_of(arc.node) == none) {
      for (const Dag::Arc beyond : arcs[arc.node]) add(beyond);
    }
  }
  std::ranges::sort(edges, {}, [&](const Edge& edge) { return dag_.sequence[edge.task.id()]; });
  std::size_t kept = 0;
  for (const Edge edge : edges) {
    if (kept == 0 || edges[kept - 1].task != edge.task) {
      edges[kept++] = edge;
    } else {
      double& bytes = edges[kept - 1].bytes;
      bytes = paper_model_ ? std::max(bytes, edge.bytes) : bytes + edge.bytes;
    }
  }
  edges.erase(edges.begin() + static_cast<std::ptrdiff_t>(kept), edges.end());
  return edges;
}

}  // namespace tessera::sim
