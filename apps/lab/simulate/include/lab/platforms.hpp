// Platforms from files, traces and this machine. docs/platforms.md describes the file.
#pragma once

#include <string>
#include <tessera/simulation.hpp>
#include <vector>

namespace tessera::lab {

/// Of a simulated machine.
inline constexpr int most_simulated_workers = 16384;
inline constexpr int most_simulated_ranks = 2048;

/// From the name of a shipped platform, a platform file, or a trace. A trace's platform gets the
/// times that the run does not show from this machine's cost models, if they are of the same
/// hardware. Throws an `Error` that names the file, the line and the cause. With `ranks`, a file's
/// node is there so many times, for a graph of as many ranks.
Platform load_platform(const std::string& name_or_file, int ranks = 0);
std::vector<std::string> shipped_platforms();

/// A machine of this computer, with the times that its cost models have.
Platform platform_of(const Machine& machine);
/// Takes the times in a trace or in cost models, in place of any for the same kernel and kind.
void import_times(Platform& platform, const std::string& file);

/// With `ranks`, the platform is one node of so many.
std::string platform_json(const Platform& platform, int ranks = 1);

}  // namespace tessera::lab
