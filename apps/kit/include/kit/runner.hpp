// One run of an app, from its input files to its output file.
#pragma once

#include <cstddef>
#include <kit/app.hpp>
#include <kit/job.hpp>
#include <string>
#include <tessera/energy.hpp>
#include <tessera/options.hpp>
#include <vector>

namespace tessera::kit {

struct Request {
  Settings settings;
  std::string variant{};  ///< Empty for the app's default.
  std::string output{};
  std::string reference{};     ///< A file to compare the result with, if any.
  std::string frames{};        ///< The folder to write PNG frames in, if any.
  Index frame_every = 1;       ///< Steps.
  std::string checkpoint{};    ///< The folder of checkpoints, if any.
  Index checkpoint_every = 0;  ///< Steps, or 0 to go by the clock.
  Options runtime{};
  bool show_progress = false;
  bool live = false;    ///< Opens the live window. The run then returns once that is closed.
  bool paused = false;  ///< It starts so.
};

/// Where a run's seconds went. They add up to all of it.
struct Times {
  double file = 0;    ///< Reading the input and writing the output.
  double copy = 0;    ///< Of the variant's time, that in which data went to or from a device.
  double kernel = 0;  ///< The rest of the variant's time.
  double other = 0;   ///< Generating, starting workers, checking.
};

struct Result {
  std::string app{};
  std::string variant{};
  std::string scheduler = "none";
  std::vector<std::string> workers{};  ///< This rank's; none for a plain variant.
  int ranks = 1;
  std::size_t tasks = 0;  ///< Of all ranks.
  double seconds = 0;
  Times times{};
  Energy energy{};                      ///< Of all ranks, while the variant ran.
  std::optional<Index> resumed_from{};  ///< The step of the checkpoint, if there was one.
  Figures figures{};
  bool checked = false;
  Difference difference{};  ///< If there is one, the output was not written.
  std::size_t frames = 0;
  std::optional<std::string> trace_error{};  ///< Why the trace is not whole. All else went on.
};

/// Refuses what it can before computing: wrong usage with `OptionError`, the rest with `Error`.
/// Ctrl-C ends the process from inside this call, once the trace is complete.
/// All ranks of the job call it, and the result is that of rank 0.
Result run(const App& app, Request request, Job& job);
/// In this process alone.
Result run(const App& app, Request request);

/// Sets the options that the bare `words` of a command line stand for. Throws an `OptionError`.
void set_parameters(const App& app, const std::vector<std::string>& words, Settings& settings);
/// "WIDTH HEIGHT DEPTH STEPS".
std::string parameter_names(const App& app);

/// The app's formats, with ".png" if it has a picture. They refer to `app`.
std::vector<Format<std::any>> formats_of(const App& app);

/// A file's name from its last dot, in lower case. Empty if it has no dot.
std::string extension_of(const std::string& path);

/// Whether writing to one path would spoil what is at the other. Not so for a terminal.
bool same_file(const std::string& a, const std::string& b);

/// Throws an `OptionError` if `output`, which the `option` names, is one of the `inputs`.
void spare_inputs(std::string_view option, const std::string& output,
                  const std::vector<std::string>& inputs);

/// Throws an `OptionError` if two outputs are one file. Neither has to exist yet.
void require_apart(std::string_view option, const std::string& output,
                   std::string_view other_option, const std::string& other_output);

/// For an output that has one format, whose `extension` this is. Throws an `OptionError` if its
/// name promises another.
void require_name_for(std::string_view extension, std::string_view option,
                      const std::string& output);

/// The `member` of each element, between commas, for messages that list what there is.
template <class Range, class Member>
std::string list_of(const Range& range, Member member) {
  std::string list;
  for (const auto& element : range) list.append(list.empty() ? "" : ", ").append(element.*member);
  return list;
}

}  // namespace tessera::kit
