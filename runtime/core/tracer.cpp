#include "tracer.hpp"

#include <tessera/driver.hpp>

namespace tessera::detail {

TracedTask Tracer::describe(const Record& record, const Scope& scope, std::uint64_t sequence,
                            std::vector<TracedUse>& uses) {
  const bool is_replay = record.role == Role::replay;
  if (uses.size() < record.use_count) uses.resize(record.use_count);
  std::size_t count = 0;
  for (const Use& use : is_replay ? std::span<const Use>{} : record.uses()) {
    if (use.piece == nullptr) continue;
    Store& store = *use.piece->store;
    if (!store.traced.load(std::memory_order_relaxed)) [[unlikely]] {
      store.traced.store(true, std::memory_order_relaxed);
      const Layout& layout = store.layout();
      lane_.add(TracedStore{store.provenance().id, store.name(), layout.what, layout.element_bytes,
                            layout.size, layout.tile});
    }
    uses[count++] = {store.provenance().id, use.piece->number, use.mode, use.strip};
  }
  return {.name = record.name(),
          .scope = scope.id,
          .sequence = scope.position(sequence),
          .is_replay = is_replay,
          .worker = worker_,
          .priority = record.priority,
          .hints = {record.kinds, record.worker, record.cost},
          .submitted = scope.replay != nullptr ? scope.replay->submitted : record.submitted,
          .uses = {uses.data(), count}};
}

void TracedWaiting::begin(std::span<const Use> uses) {
  for (const Use& use : uses) {
    if (use.piece != nullptr)
      uses_.push_back({use.piece->store->provenance().id, use.piece->number, use.mode, false});
  }
  from_ = clock_now();
}

void TracedWaiting::end() noexcept { trace_->add({what_, from_, clock_now(), uses_}); }

}  // namespace tessera::detail
