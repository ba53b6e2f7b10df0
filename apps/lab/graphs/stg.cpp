// The format of the Standard Task Graph Set: n, then `task time count predecessor...` for the tasks
// from 0 to n + 1, of which the first and the last are dummies.
#include <fmt/format.h>

#include <charconv>

#include "reading.hpp"

namespace tessera::lab {
namespace {

class Words {
 public:
  explicit Words(const io::TextFile& file) : file_(file), rest_(file.text()) {}

  /// Empty at the end of the file. It skips comments.
  std::string_view next() {
    constexpr std::string_view blanks = " \t\r\n";
    while (true) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(blanks), rest_.size()));
      if (!rest_.starts_with('#')) break;
      io::take_line(rest_);
    }
    last_ = rest_.substr(0, rest_.find_first_of(" \t\r\n#"));
    rest_.remove_prefix(last_.size());
    return last_;
  }

  Id whole_number(std::string_view what) {
    const std::string_view word = next();
    if (word.empty()) fail(fmt::format("the file ends where {} should be", what));
    Id number = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    if (error != std::errc{} || end != word.end()) {
      fail(fmt::format("expected {}, not {}", what, io::excerpt(word)));
    }
    return number;
  }

  [[noreturn]] void fail(std::string_view cause) const { file_.fail(last_.begin(), cause); }

 private:
  const io::TextFile& file_;
  std::string_view rest_;
  std::string_view last_;
};

}  // namespace

TaskGraph read_stg(const io::TextFile& file) {
  Words words(file);
  const std::size_t exit = std::size_t{words.whole_number("the number of tasks")} + 1;
  TaskGraph graph;
  for (std::size_t task = 0; task <= exit; ++task) {
    if (const Id given = words.whole_number("a task's number"); given != task) {
      words.fail(fmt::format("expected task {}, not {}", task, given));
    }
    const std::string_view time = words.next();
    if (const std::string fault = fault_of_amount(time); !fault.empty()) {
      words.fail(fmt::format("the time of task {} {}", task, fault));
    }
    const std::optional<double> cost = parse_number(time);
    const bool dummy = task == 0 || task == exit;
    if (dummy && cost != 0) {
      words.fail(fmt::format("with {} tasks, task {} is a dummy, whose time is 0", exit - 1, task));
    }
    if (!dummy) graph.add_task({.name = graph.add_name(std::to_string(task)), .cost = cost});
    for (Id left = words.whole_number("a number of predecessors"); left > 0; --left) {
      const Id before = words.whole_number("a predecessor");
      if (before >= exit || task == 0) {
        words.fail(fmt::format("task {} cannot follow {}: the entry is 0 and the exit is {}", task,
                               before, exit));
      }
      if (dummy || before == 0) continue;
      graph.edges.push_back({.from = before - 1, .to = static_cast<Id>(task - 1)});
    }
  }
  if (const std::string_view more = words.next(); !more.empty()) {
    words.fail(fmt::format("{} follows the last of {} tasks", io::excerpt(more), exit - 1));
  }
  return graph;
}

}  // namespace tessera::lab
