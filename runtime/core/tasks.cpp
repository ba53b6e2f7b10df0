#include "tasks.hpp"

#include <tessera/detail/policy_faults.hpp>

#include "engine.hpp"
#include "foresight.hpp"

namespace tessera::detail {
namespace {

/// The first piece that the task writes, or else the first that it reads, among those wanted.
const Piece* leading_piece(const Record& record, auto wanted) {
  const Piece* read = nullptr;
  for (const Use& use : record.uses()) {
    if (use.piece == nullptr || use.strip || !wanted(*use.piece->store)) continue;
    if (writes(use.mode)) return use.piece;
    if (read == nullptr) read = use.piece;
  }
  return read;
}

Record& record_of(TaskSource::Id task) { return *NodeTasks::node_of(task).record; }

const Window::Entry& in_window(TaskSource::Id task, std::string_view question) {
  const Window::Entry* entry = NodeTasks::entry_of(task);
  if (entry == nullptr) throw policy_fault::no_window(question);
  return *entry;
}

/// Or has been.
bool is_ready(TaskSource::Id task) {
  const Window::Entry* entry = NodeTasks::entry_of(task);
  return entry == nullptr || entry->state != Window::State::announced;
}

}  // namespace

std::string_view NodeTasks::name(Id task) const { return record_of(task).name(); }
double NodeTasks::cost(Id task) const { return record_of(task).cost; }
std::size_t NodeTasks::bytes(Id task) const { return footprint_bytes(record_of(task).footprint()); }
int NodeTasks::priority(Id task) const {
  return node_of(task).plain ? 0 : record_of(task).priority;
}
bool NodeTasks::for_any_cpu(Id task) const {
  return node_of(task).plain || record_of(task).any_cpu;
}

std::uint64_t NodeTasks::sequence(Id task) const {
  if (const Window::Entry* entry = entry_of(task)) return entry->position;
  const Node& node = node_of(task);
  return node.scope->position(node.sequence);
}

bool NodeTasks::can_run(Id task, Worker worker) const {
  if (for_any_cpu(task)) return worker.kind() == cpu;
  const Record& record = record_of(task);
  return (record.kinds & worker.info().bits()) != 0 &&
         (record.worker < 0 || record.worker == worker.index());
}

std::optional<TilePosition> NodeTasks::tile(Id task) const {
  const Piece* piece = leading_piece(
      record_of(task), [](const Store& store) { return store.layout().dimensions > 0; });
  if (piece == nullptr) return std::nullopt;
  return TilePosition{piece->store->tile_index(*piece), piece->store->layout().tiles};
}

std::optional<std::uint64_t> NodeTasks::data_id(Id task) const {
  const Piece* piece = leading_piece(record_of(task), [](const Store&) { return true; });
  if (piece == nullptr) return std::nullopt;
  return piece->store->provenance().id;
}

std::vector<Datum> NodeTasks::data(Id task) const {
  std::vector<Datum> data;
  data.reserve(record_of(task).use_count);
  for (const Use& use : record_of(task).uses()) {
    if (use.piece == nullptr || use.strip) continue;
    const Piece* original = use.piece->store->stands_for.piece;
    const Piece& shown = original != nullptr ? *original : *use.piece;
    const Store& store = *shown.store;
    data.push_back({.key = reinterpret_cast<std::uintptr_t>(use.piece),
                    .bytes = use.piece->bytes(),
                    .read = is_input(use),
                    .written = writes(use.mode),
                    .data_id = store.provenance().id,
                    .name = store.name(),
                    .box = shown.host.box,
                    .whole = store.layout().size,
                    .matrix = std::string_view(store.layout().what) == "matrix"});
  }
  return data;
}

std::optional<Worker> NodeTasks::released_by(Id task) const {
  const int worker = is_ready(task) ? node_of(task).released_by : -1;
  if (worker < 0) return std::nullopt;
  return engine_.machine().workers[worker];
}

std::optional<double> NodeTasks::predicted_time(Id task, Worker worker) const {
  Node& node = node_of(task);
  Model* model = node.model.load(std::memory_order_acquire);
  if (model == nullptr) {
    model = &engine_.costs.model_of(*node.record);
    node.model.store(model, std::memory_order_release);
  }
  const std::optional<double> unit = model->predict(worker.type());
  return unit ? std::optional(*unit * cost(task)) : std::nullopt;
}

double NodeTasks::transfer_time(Id task, Worker worker) const {
  Coherence* coherence = engine_.coherence.get();
  return coherence != nullptr ? coherence->transfer_time(record_of(task).uses(), worker.memory())
                              : 0;
}

std::size_t NodeTasks::bytes_present(Id task, Worker worker) const {
  if (Coherence* coherence = engine_.coherence.get()) {
    return coherence->bytes_present(record_of(task).uses(), worker.memory());
  }
  std::size_t bytes = 0;
  for (const Use& use : record_of(task).uses()) bytes += is_input(use) ? use.piece->bytes() : 0;
  return bytes;
}

void NodeTasks::prefetch(Id task, Worker worker) {
  named_worker = worker.index();
  Coherence* coherence = engine_.coherence.get();
  if (coherence != nullptr && is_ready(task) && node_of(task).role == Role::task &&
      can_run(task, worker)) {
    // A device fetches for the tasks that are certain to come to it anyway, and in a better order.
    if (is_foreseen(node_of(task)) && coherence->will_prefetch(node_of(task).sequence)) return;
    coherence->prefetch(record_of(task).uses(), worker.memory());
  }
}

void NodeTasks::note(Id task, std::string_view text) {
  engine_.dispatcher.log.note(node_of(task).scope->id, sequence(task), text);
}

double NodeTasks::run_time(Id task) const { return in_window(task, "run_time").seconds; }
std::size_t NodeTasks::slot(Id task) const { return in_window(task, "slot").slot; }
std::vector<Edge> NodeTasks::predecessors(Id task) const {
  return edges_of(in_window(task, "predecessors").predecessors);
}
std::vector<Edge> NodeTasks::successors(Id task) const {
  return edges_of(in_window(task, "successors").successors);
}

std::vector<Edge> NodeTasks::edges_of(const std::vector<Window::Link>& links) const {
  std::vector<Edge> edges;
  edges.reserve(links.size());
  for (const Window::Link& link : links) {
    if (link.live()) edges.push_back({engine_.dispatcher.task_of(*link.other), link.bytes});
  }
  return edges;
}

}  // namespace tessera::detail

bool tessera::Worker::can_run(Task task) const { return task.source().can_run(task.id(), *this); }
