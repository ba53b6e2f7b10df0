// The blocks of a trace that hold readings of energy counters.
#pragma once

#include <map>
#include <set>
#include <tessera/energy.hpp>

#include "trace_input.hpp"
#include "trace_ranks.hpp"

namespace tessera::detail::trace_format {

class OutputFile;

void write_energy(OutputFile& file, const EnergyLog& log) noexcept;

/// A counter that several ranks have read is kept once, with the workers of them all.
class EnergyDecoder {
 public:
  void decode(Decoder in, std::uint32_t records, const RankPart& rank, EnergyLog& log);
  /// After the last block: leaves each counter's workers in order, and each once.
  static void finish(EnergyLog& log);

 private:
  struct Owner {
    std::size_t series;
    std::uint32_t rank;
  };
  std::map<std::string, Owner> owners_;  // By identity.
  std::set<std::string> notes_;
};

}  // namespace tessera::detail::trace_format
