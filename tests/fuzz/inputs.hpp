// The fuzzer's inputs. A seed gives the same ones each time.
#pragma once

#include <random>
#include <string>

namespace tessera::fuzz {

using Random = std::mt19937_64;

/// Writes a well-formed trace of events that no run need have had: tasks that overlap on a worker,
/// start before their predecessors, or pause outside their own time. Returns its bytes.
std::string write_random_trace(const std::string& path, Random& random);

/// Changes some bytes, numbers, counts or whole blocks, and gives each block the right checksums.
std::string mutate(const std::string& trace, Random& random);

}  // namespace tessera::fuzz
