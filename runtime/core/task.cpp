// What a policy may ask of a task.
#include <algorithm>
#include <tessera/scheduler.hpp>

#include "engine.hpp"

namespace tessera {
namespace {

using detail::Piece;
using detail::Use;

/// The first piece that the task writes, or else the first that it reads, among those wanted.
const Piece* leading_piece(const detail::Record& record, auto wanted) {
  const Piece* read = nullptr;
  for (const Use& use : record.uses()) {
    if (use.piece == nullptr || use.strip || !wanted(*use.piece->store)) continue;
    if (detail::writes(use.mode)) return use.piece;
    if (read == nullptr) read = use.piece;
  }
  return read;
}

detail::Coherence* coherence_of(const detail::Node& node) {
  return node.scope->engine.coherence.get();
}

}  // namespace

bool Worker::can_run(Task task) const {
  const detail::Node& node = *task.node();
  if (node.plain) return kind() == cpu;
  return (node.record->kinds & kind().bit()) != 0 &&
         (node.record->worker < 0 || node.record->worker == index());
}

std::string_view Task::name() const { return node_->record->name(); }
std::uint64_t Task::sequence() const { return node_->scope->position(node_->sequence); }
int Task::priority() const { return node_->plain ? 0 : node_->record->priority; }
double Task::cost() const { return node_->record->cost; }
std::size_t Task::bytes() const { return detail::footprint_bytes(node_->record->footprint()); }
bool Task::for_any_cpu() const { return node_->plain || node_->record->any_cpu; }

std::optional<TilePosition> Task::tile() const {
  const Piece* piece = leading_piece(
      *node_->record, [](const detail::Store& store) { return store.layout().dimensions > 0; });
  if (piece == nullptr) return std::nullopt;
  return TilePosition{piece->store->tile_index(*piece), piece->store->layout().tiles};
}

std::optional<std::uint64_t> Task::data_id() const {
  const Piece* piece = leading_piece(*node_->record, [](const detail::Store&) { return true; });
  if (piece == nullptr) return std::nullopt;
  return piece->store->provenance().id;
}

std::optional<Worker> Task::released_by() const {
  if (node_->released_by < 0) return std::nullopt;
  return node_->scope->engine.machine().workers[node_->released_by];
}

std::optional<double> Task::predicted_time(Worker worker) const {
  if (node_->model == nullptr) node_->model = &node_->scope->engine.costs.model_of(*node_->record);
  const std::optional<double> unit = node_->model->predict(worker.kind());
  return unit ? std::optional(*unit * cost()) : std::nullopt;
}

double Task::transfer_time(Worker worker) const {
  detail::Coherence* coherence = coherence_of(*node_);
  return coherence != nullptr ? coherence->transfer_time(node_->record->uses(), worker.memory())
                              : 0;
}

std::size_t Task::bytes_present(Worker worker) const {
  if (detail::Coherence* coherence = coherence_of(*node_)) {
    return coherence->bytes_present(node_->record->uses(), worker.memory());
  }
  std::size_t bytes = 0;
  for (const Use& use : node_->record->uses())
    bytes += detail::is_input(use) ? use.piece->bytes() : 0;
  return bytes;
}

void Task::prefetch(Worker worker) const {
  detail::Coherence* coherence = coherence_of(*node_);
  if (coherence != nullptr && node_->role == detail::Role::task && worker.can_run(*this)) {
    coherence->prefetch(node_->record->uses(), worker.memory());
  }
}

}  // namespace tessera
