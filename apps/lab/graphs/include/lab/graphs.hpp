// Task graphs from files and generators. See docs/graphs.md.
#pragma once

#include <string>
#include <tessera/simulation.hpp>
#include <vector>

namespace tessera::lab {

/// What a user's word for a graph says: "cholesky:tiles=16", "montage.xml:bandwidth=1e8".
struct GraphSource {
  explicit GraphSource(const std::string& text);

  std::string name;        ///< A generator's name or a file's path.
  std::string parameters;  ///< What follows the colon.
  bool generated = false;
};

/// A valid graph from a generator, a trace, or a file in any format, which its contents tell.
/// Throws an `OptionError` for a wrong parameter, and else an `Error` that names the file.
TaskGraph load_graph(const std::string& text);

bool is_trace(const std::string& path);

std::vector<std::string> generator_names();
/// The names of the parameters that a generator takes.
std::vector<std::string> generator_parameters(const std::string& name);

/// The graph in Tessera's JSON, which holds all of it.
std::string graph_json(const TaskGraph& graph);

}  // namespace tessera::lab
