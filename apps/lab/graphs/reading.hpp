// The readers of each format, and what they share.
#pragma once

#include <io/text_file.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <tessera/simulation.hpp>
#include <unordered_map>
#include <vector>

namespace tessera::io {
class Json;
}

namespace tessera::lab {

using Id = TaskGraph::Id;

/// How fast a worker of speed 1 computes, where a graph gives operations and not times.
inline constexpr double usual_flops = 1e9;

TaskGraph read_stg(const io::TextFile& file);
TaskGraph read_json_graph(const io::Json& root);
TaskGraph read_wfformat(const io::Json& root);
// In the module graph_readers.
extern "C" void tessera_read_dax(const io::TextFile& file, TaskGraph& graph);
extern "C" void tessera_read_dot(const io::TextFile& file, double flops, TaskGraph& graph);
void require_dot_within_limits(const io::TextFile& file);

TaskGraph generate(const std::string& name, const std::string& parameters);

/// The number that is all of `text`, but for blanks around it.
std::optional<double> parse_number(std::string_view text);
/// Why `text` cannot be a time or a size, as in "is negative: '-3'". Empty if it can.
std::string fault_of_amount(std::string_view text);
/// A time or a size. `owner` is for the message: "the cost of task 'a'".
double amount(const io::Json& value, std::string_view what, std::string_view owner);

/// Finds tasks by what a file calls them. The keys must outlive it.
class TaskNames {
 public:
  /// Gives the next number to this key. False if the key is taken.
  bool add(std::string_view key) { return ids_.emplace(key, static_cast<Id>(ids_.size())).second; }
  /// `TaskGraph::none` if there is no such task.
  [[nodiscard]] Id find(std::string_view key) const;

 private:
  std::unordered_map<std::string_view, Id> ids_;
};

/// Tasks that hand each other files. The names of the files must outlive it.
class Workflow {
 public:
  void add_task(std::string_view name, double seconds);
  /// For the task that was added last.
  void add_file(std::string_view name, double bytes, bool written);
  void add_edge(Id parent, Id child) { graph_.edges.push_back({.from = parent, .to = child}); }
  /// Each edge is there once, and carries the files that its parent writes and its child reads, at
  /// the size that the parent gives.
  TaskGraph finish();

 private:
  struct File {
    std::size_t id;
    double bytes;
  };

  /// Whoever reads a file follows its one writer, whether or not the workflow says so.
  void add_implied_edges();

  TaskGraph graph_;
  std::unordered_map<std::string_view, std::size_t> file_ids_;
  std::vector<std::vector<File>> read_;
  std::vector<std::vector<File>> written_;
};

}  // namespace tessera::lab
