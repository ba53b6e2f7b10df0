// A study's folder: what was asked, copies of its inputs, and each run that has been made.
#pragma once

#include <cstdio>
#include <map>
#include <memory>

#include "plan.hpp"

namespace tessera::lab::compare {

/// What one run gave, by name: "time", "steals".
using Figures = std::map<std::string, double>;

/// The rest of a name that begins so is that of a policy's own counter.
inline constexpr std::string_view counter_mark = "counter:";
/// The rest of a name that begins so says where the run's joules come from.
inline constexpr std::string_view energy_mark = "energy:";

/// One run of one cell.
struct Trial {
  std::size_t cell = 0;
  bool traced = false;
  int repeat = 0;
  friend auto operator<=>(const Trial&, const Trial&) = default;
};

/// While it lives, no other process works in its folder.
class Study {
 public:
  /// Goes on with the same study if the folder has it, and refuses to replace anything else. With
  /// no folder it is the unfinished `study-N` that is the same, or else the next.
  static Study begin(const Request& request, const std::string& folder);
  static Study resume(const std::string& folder);
  /// The study of `original` anew, from its saved inputs and cost models.
  static Study rerun(const std::string& original, const std::string& folder);

  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  /// As the user would type it.
  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] std::string path(const std::string& name) const;
  [[nodiscard]] std::string locate(const Input& input) const;
  /// Of a policy: the name to give a run, with a plug-in compiled.
  [[nodiscard]] std::string built(const std::string& policy) const {
    return built_.contains(policy) ? built_.at(policy) : policy;
  }
  /// Where the user's program was started.
  [[nodiscard]] const std::string& working_folder() const { return working_folder_; }
  /// Sentences on what differs from the original of a rerun.
  [[nodiscard]] const Words& notes() const { return notes_; }

  [[nodiscard]] const std::map<Trial, Figures>& runs() const { return runs_; }
  [[nodiscard]] std::size_t runs_left() const;
  /// On disk when it returns, so that an interruption loses only the run under way.
  void add(const Trial& trial, const Figures& figures);
  /// Writes a file of the folder, whole or not at all.
  void write(const std::string& name, std::string_view text) const;

 private:
  struct Saved {
    Input input;
    std::string hash;
    std::string path;  ///< Relative to the folder for a copy, and else absolute.
  };
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  Study() = default;
  void read_description();
  void describe(const Locate& source);
  [[nodiscard]] std::string difference_from(const Study& other) const;
  void settle(const std::string& folder, const Locate& source);
  void create(const Locate& source);
  void open_journal();

  Request request_;
  std::optional<Plan> plan_;
  std::string folder_;
  std::string root_;
  std::string working_folder_;
  std::string build_;     ///< A hash of the command and the library.
  std::string compiler_;  ///< The variables that plug-ins were compiled with. Empty if none was.
  std::string machine_;   ///< JSON. "null" if no run is real.
  std::vector<Saved> saved_;
  std::map<std::string, std::string> built_;
  Words notes_;
  std::map<Trial, Figures> runs_;
  std::unique_ptr<std::FILE, Close> journal_;
};

inline constexpr const char* costs_name = "frozen.costs";

}  // namespace tessera::lab::compare
