// What the labs' checks share: telling the labs apart, running a program, and the marks.
#include "course.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <kit/runner.hpp>
#include <lab/words.hpp>
#include <sstream>
#include <tessera/detail/child.hpp>
#include <tessera/plugin.hpp>
#include <tessera/trace.hpp>
#include <utility>

#include "watch.hpp"

namespace tessera::lab {
namespace {

struct Lab {
  const char* title;
  void (*check)(Marking&);
};
constexpr std::array labs{Lab{"tiles and load balance", check_tiles},
                          Lab{"dependencies and wavefronts", check_wavefront},
                          Lab{"a scheduler of your own", check_scheduler},
                          Lab{"GPUs and data movement", check_gpu_data},
                          Lab{"ranks and the cost of messages", check_ranks},
                          Lab{"time against energy", check_energy}};

// A lab's program needs well under a second. This many times --timeout allow for a slow machine.
constexpr double patience_with_a_program = 15;

/// In lines that fit a terminal, below a finding. A line that starts with a space stays whole.
std::string indented(const std::string& advice) {
  constexpr std::size_t width = 90;
  const std::string margin(8, ' ');
  std::string text;
  std::istringstream paragraphs(advice);
  for (std::string paragraph; std::getline(paragraphs, paragraph);) {
    if (paragraph.starts_with(' ')) {
      text += fmt::format("{} {}\n", margin, paragraph);
      continue;
    }
    std::string line = margin;
    std::istringstream words(paragraph);
    for (std::string word; words >> word; line += ' ' + word) {
      if (line != margin && line.size() + word.size() >= width)
        text += std::exchange(line, margin) + '\n';
    }
    text += line + '\n';
  }
  return text;
}

/// A private folder that goes when this does.
class Folder {
 public:
  Folder() {
    if (mkdtemp(path_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  [[nodiscard]] std::string file(const char* name) const { return path_ + '/' + name; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "tessera-XXXXXX";
};

/// Takes out all that depends on the machine and the moment of the run.
TaskGraph without_times(TaskGraph graph) {
  for (TaskGraph::Task& task : graph.tasks) {
    task = {.name = task.name,
            .cost = 0,
            .priority = task.priority,
            .parent = task.parent,
            .first_use = task.first_use,
            .use_count = task.use_count,
            .after_wait = task.after_wait};
  }
  for (TaskGraph::Hold& hold : graph.holds) hold.at = 0;
  return graph;
}

}  // namespace

std::optional<int> lab_of(const std::string& file) {
  std::error_code ignored;
  if (file.ends_with(".so") || !std::filesystem::is_regular_file(file, ignored)) return {};
  constexpr std::string_view mark = "// Tessera lab ";
  std::string start(mark.size() + 8, '\0');  // With room for a byte order mark before it.
  std::ifstream(file).read(start.data(), std::ssize(start));
  const std::size_t at = start.find(mark);
  if (at == std::string::npos) return {};
  const int number = std::atoi(start.c_str() + at + mark.size());
  if (number < 1 || number > std::ssize(labs))
    throw OptionError(fmt::format("{}:1: the labs are 1 to {}", file, labs.size()));
  return number;
}

Answer check_lab(int number, const Call& call) {
  Marking marking(number, call);
  labs[number - 1].check(marking);
  if (call.settings.has("trace") && marking.case_to_show() != 0) {
    // Only now is it known which case is worth a look.
    Marking again(number, call, marking.case_to_show());
    labs[number - 1].check(again);
  }
  return std::move(marking).finish();
}

Marking::Marking(int number, const Call& call, int traced)
    : file(call.arguments[0]),
      patience(call.settings.real("timeout")),
      number_(number),
      trace_(call.settings.has("trace") ? call.settings.text("trace") : ""),
      traced_(traced) {
  if (!trace_.empty()) kit::spare_inputs("--trace", trace_, {file});
  answer_.text = fmt::format("Lab {}: {}\n", number, labs[number - 1].title);
}

bool Marking::goal(bool met, const std::string& finding, const std::string& advice) {
  answer_.text += fmt::format("{}   {}\n", met ? "passed" : "FAILED", finding);
  // One piece of advice at a time: the later goals often follow from the first.
  if (!met && passed_) {
    answer_.text += indented(advice);
    first_missed_ = cases_;
  }
  goals_.push_back(Json::object(
      {{"passed", met}, {"finding", finding}, {"advice", met ? Json() : Json(advice)}}));
  passed_ &= met;
  return met;
}

void Marking::stop(const std::string& finding, const std::string& advice) {
  cases_ = 0;
  goal(false, finding, advice);
}

Answer Marking::finish() && {
  if (passed_) {
    answer_.text += fmt::format("\n{} passes lab {}.\n", file, number_);
  } else if (case_to_show() == 0) {
    if (!trace_.empty())
      answer_.complaints.emplace_back("no trace was written, since no simulation came to its end");
  } else if (trace_.empty()) {
    answer_.text += fmt::format(
        "\nTo see it:\n  tessera check {0} --trace lab{1}.trace; tessera view lab{1}.trace\n",
        for_a_shell(file), number_);
  }
  answer_.json = Json::object(
      {{"file", file}, {"lab", number_}, {"passed", passed_}, {"goals", std::move(goals_)}});
  answer_.status = passed_ ? 0 : 1;
  return std::move(answer_);
}

std::optional<Recorded> record(Marking& marking, const std::string& argument) {
  const Folder folder;
  const std::string trace = folder.file("run.trace");
  // On one worker even a program that lacks a dependency gives the same answer every time.
  detail::Child child{.words = {built_program(marking.file, lab_flags)},
                      .environment = {{"TESSERA_TRACE", trace},
                                      {"TESSERA_CPUS", "1"},
                                      {"TESSERA_DEVICES", "none"},
                                      {"TESSERA_SCHEDULER", "eager"}},
                      .timeout = marking.patience * patience_with_a_program};
  if (!argument.empty()) child.words.push_back(argument);
  const detail::ChildResult result = detail::run_child(child);
  if (const std::string failure = result.failure(); !failure.empty()) {
    marking.stop("The program failed: " + failure,
                 result.errors.substr(0, most_printed_bytes) +
                     fmt::format("To debug it, run:\n  gdb --args {} {}",
                                 for_a_shell(child.words[0]), argument));
    return {};
  }
  if (!std::filesystem::exists(trace) || !Trace(trace).complete() ||
      Trace(trace).task_count() == 0) {
    marking.stop("The program left no trace of any task",
                 "Submit the work to one ts::Runtime that has no options, and return from main.");
    return {};
  }
  return Recorded{result.output, without_times(graph_of(Trace(trace)))};
}

}  // namespace tessera::lab
