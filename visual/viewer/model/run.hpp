// An open trace. The lanes are there at once; each analysis starts when it is first asked for, and
// is null until it has ended.
#pragma once

#include <string>
#include <vector>

#include "analysis.hpp"
#include "model/cells.hpp"
#include "model/lanes.hpp"
#include "model/latest.hpp"
#include "plots.hpp"
#include "task_index.hpp"

namespace tessera::viewer {

class Run {
 public:
  struct Findings {
    analysis::Report report;
    std::vector<bool> on_path;  ///< By task: whether it is on the critical path.
  };
  struct Steps {
    std::vector<std::uint32_t> of_task;
    std::uint32_t last;
  };

  /// Throws an `Error` if the file is not a readable trace.
  explicit Run(const std::string& path);

  const analysis::TaskIndex* index();
  const Cells* cells();
  const Findings* findings();
  const Steps* steps();
  const analysis::Curves* curves();

  /// For `category`, if the name is among the few hundred with the most work.
  [[nodiscard]] std::optional<std::uint32_t> colour_of(std::string_view task_name) const;
  /// "gemm #12"
  [[nodiscard]] std::string task_label(Node task) const;
  /// A few words if the run was not real or its trace was cut short.
  [[nodiscard]] std::string warning() const;
  [[nodiscard]] bool has_times() const { return trace.run_kind() != Trace::RunKind::dry; }

  std::string name;  ///< Of the file, and safe to show.
  const Trace trace;
  const Lanes lanes;
  /// The names of tasks, from the most work to the least as a sample of the tasks has it.
  std::vector<std::uint32_t> names_by_work;
  std::vector<std::uint32_t> colour_of_name;  ///< For `category`.
  std::size_t names_of_its_own = 0;           ///< Of a second run: those that the first lacks.
  /// Added to its times, it gives those of the timeline's axis.
  Time offset = 0;

 private:
  Latest<analysis::TaskIndex> index_;
  Latest<Cells> cells_;
  Latest<Findings> findings_;
  Latest<Steps> steps_;
  Latest<analysis::Curves> curves_;
};

/// Gives the second run the first one's colours, and the same moment for its first submit.
void align(const Run& first, Run& second);

/// A length of time, for people.
std::string duration(Time nanoseconds);

}  // namespace tessera::viewer
