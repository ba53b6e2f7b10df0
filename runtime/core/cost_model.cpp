#include "cost_model.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

namespace tessera::detail {
namespace {

// Past this many, new tasks are told apart only by their code and the magnitude of their data, so
// that a program which names every task differently does not make the table grow without end.
constexpr std::size_t most_exact_models = 4096;

std::size_t mix(std::size_t hash, std::size_t value) {
  return (hash ^ value) * 0x9E3779B97F4A7C15U + 1;
}

}  // namespace

std::optional<double> Model::predict(Kind kind) const {
  const std::lock_guard lock(lock_);
  const auto samples = std::ranges::find(kinds_, kind, &Samples::kind);
  if (samples == kinds_.end()) return std::nullopt;
  // A device's first call also loads the kernel. Trusting it would starve the device for good.
  const std::size_t needed = kind == cpu ? 1 : 2;
  if (samples->count < needed || samples->others_since > samples->trusted_for) return std::nullopt;
  return samples->estimate;
}

void Model::add(Kind kind, double seconds) {
  const std::lock_guard lock(lock_);
  for (Samples& samples : kinds_) ++samples.others_since;
  auto samples = std::ranges::find(kinds_, kind, &Samples::kind);
  if (samples == kinds_.end()) samples = kinds_.insert(samples, {kind});
  if (samples->others_since > samples->trusted_for) {
    samples->trusted_for *= 4;
    // Old samples are the reason that the kind went unused, so only the best of them stays.
    const std::size_t kept = std::min(samples->count, samples->latest.size());
    samples->latest[0] = *std::min_element(samples->latest.begin(), samples->latest.begin() + kept);
    samples->count = 1;
  }
  samples->others_since = 0;
  samples->latest[samples->count++ % samples->latest.size()] = seconds;

  auto sorted = samples->latest;
  const std::size_t count = std::min(samples->count, sorted.size());
  std::nth_element(sorted.begin(), sorted.begin() + (count - 1) / 2, sorted.begin() + count);
  samples->estimate = sorted[(count - 1) / 2];
}

Model& CostModel::model_of(const Record& record) {
  const std::size_t bytes = footprint_bytes(record.footprint());
  const std::size_t code = std::hash<const void*>{}(record.type);
  const std::size_t exact =
      mix(mix(mix(0, code), bytes), std::hash<std::string_view>{}(record.name()));
  const std::lock_guard lock(lock_);
  if (models_.size() < most_exact_models || models_.contains(exact)) return models_[exact];
  return models_[mix(mix(1, code), std::bit_width(bytes))];
}

}  // namespace tessera::detail
