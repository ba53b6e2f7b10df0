#include "trace_energy.hpp"

#include <algorithm>

#include "trace_output.hpp"

namespace tessera::detail::trace_format {
namespace {

/// A long series goes on in further blocks, each of which names its counter again.
constexpr std::size_t samples_a_block = std::size_t{1} << 16U;
constexpr double most_joules = 1e30;  // So that no sum overflows.

std::size_t room_for(const EnergyCounter& counter) {
  return counter.name.size() + counter.source.size() + counter.covers.size() +
         counter.identity.size() + (counter.workers.size() + 10) * longest_number;
}

void encode_counter(const EnergyCounter& counter, Encoder& out) {
  for (const auto* text : {&counter.name, &counter.source, &counter.covers, &counter.identity})
    out.text(*text);
  out.number(counter.in_total ? 1 : 0);
  out.real(counter.shortest_seconds);
  out.number(counter.workers.size());
  for (const int worker : counter.workers) out.integer(worker);
}

EnergyCounter decode_counter(Decoder& in, const RankPart& rank) {
  EnergyCounter counter;
  for (auto* text : {&counter.name, &counter.source, &counter.covers, &counter.identity})
    *text = in.text();
  counter.in_total = in.number() != 0;
  counter.shortest_seconds = in.real();
  in.require(counter.shortest_seconds >= 0 && counter.shortest_seconds <= 1e6,
             "has an energy counter with an odd period");
  for (std::uint64_t count = in.number(); count > 0; --count) {
    const int own =
        in.bounded(0, std::ssize(rank.workers), "names a worker that the machine lacks");
    counter.workers.push_back(rank.workers[own]);
  }
  return counter;
}

void decode_samples(Decoder& in, const RankPart& rank, std::vector<EnergySeries::Sample>& samples) {
  std::uint64_t time = 0;
  for (std::uint64_t count = in.number(); count > 0; --count) {
    const EnergySeries::Sample sample{rank.time(in.change(time), in), in.real()};
    in.require(sample.joules >= (samples.empty() ? 0 : samples.back().joules) &&
                   sample.joules < most_joules,
               "has energy that falls, or is no number");
    // Aligning the clocks can make two times one.
    if (samples.empty() || sample.time > samples.back().time) samples.push_back(sample);
  }
  in.require(!samples.empty(), "has an energy counter with no reading");
}

}  // namespace

void write_energy(OutputFile& file, const EnergyLog& log) noexcept {
  OutputBlock block(file, BlockType::energy, 0);
  for (const std::string& note : log.notes) {
    if (!block.reserve(note.size() + 2 * longest_number)) return;
    Encoder out = block.begin_record();
    out.number(0);
    out.text(note);
    block.end_record(out);
  }
  for (const auto& [counter, samples] : log.series) {
    for (std::size_t first = 0; first < samples.size(); first += samples_a_block) {
      const std::size_t count = std::min(samples_a_block, samples.size() - first);
      if (!block.reserve(room_for(counter) + 2 * count * longest_number)) return;
      Encoder out = block.begin_record();
      out.number(1);
      encode_counter(counter, out);
      out.number(count);
      std::uint64_t time = 0;
      for (const EnergySeries::Sample& sample : std::span(samples).subspan(first, count)) {
        out.change(time, static_cast<std::uint64_t>(sample.time));
        out.real(sample.joules);
      }
      block.end_record(out);
      block.write();
    }
  }
  block.write();
}

void EnergyDecoder::decode(Decoder in, std::uint32_t records, const RankPart& rank,
                           EnergyLog& log) {
  for (std::uint32_t i = 0; i < records; ++i) {
    if (in.number() == 0) {
      if (const auto [note, is_new] = notes_.emplace(in.text()); is_new) log.notes.push_back(*note);
      continue;
    }
    const EnergyCounter counter = decode_counter(in, rank);
    const auto [known, is_new] =
        owners_.try_emplace(counter.identity, Owner{log.series.size(), rank.index});
    if (is_new) log.series.push_back({counter});
    EnergySeries& series = log.series[known->second.series];
    std::vector<int>& workers = series.counter.workers;
    workers.insert(workers.end(), counter.workers.begin(), counter.workers.end());
    std::vector<EnergySeries::Sample> of_another_rank;
    decode_samples(in, rank, known->second.rank == rank.index ? series.samples : of_another_rank);
  }
}

void EnergyDecoder::finish(EnergyLog& log) {
  for (EnergySeries& series : log.series) {
    std::vector<int>& workers = series.counter.workers;
    std::ranges::sort(workers);
    workers.erase(std::ranges::unique(workers).begin(), workers.end());
  }
}

}  // namespace tessera::detail::trace_format
