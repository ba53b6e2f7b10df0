#include "panels/details.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <plot/plot.hpp>

#include "explain.hpp"
#include "panels/colours.hpp"
#include "window/widgets.hpp"
#include "words.hpp"

namespace tessera::viewer {
namespace {

constexpr std::size_t most_lines = 100;

/// For each tile of a task, the last transfer to its worker's memory since it was submitted.
std::vector<Trace::Transfer> transfers_for(const Trace& trace, Node id) {
  const Trace::Task task = trace.task(id);
  const int memory = trace.machine().workers[task.worker].memory();
  std::vector<std::uint32_t> tiles;
  for (const Trace::Use use : trace.uses(id)) tiles.push_back(use.tile());
  std::vector<Trace::Transfer> found;
  const auto all = trace.transfers();
  auto next = std::ranges::upper_bound(all, task.started, {}, &Trace::Transfer::started);
  while (next != all.begin() && !tiles.empty() && (--next)->started >= task.submitted) {
    if (next->to == memory && std::erase(tiles, next->tile) > 0) found.push_back(*next);
  }
  return found;
}

Explanation explain_task(const analysis::TaskIndex& index, Node task) {
  const Trace& trace = index.trace();
  const analysis::WhyStarted why = analysis::why_started(index, task);
  Explanation made{why.text, why.task != Trace::no_task ? why.task : why.last_input,
                   index.predecessors(task, Explanation::most_tasks),
                   index.successors(task, Explanation::most_tasks), transfers_for(trace, task)};
  std::ranges::sort(made.predecessors, {}, [&](Node id) { return -trace.task(id).ended; });
  std::ranges::sort(made.successors, {}, [&](Node id) { return trace.task(id).started; });
  return made;
}

void section(std::string_view title) {
  ImGui::Dummy({0, px(2)});
  heading(title);
}

/// Returns whether it was clicked.
bool task_link(Scene& scene, Node task, std::string_view note) {
  return link(TaskColours(scene.run(), scene.colouring)(task), scene.run().task_label(task), note);
}

std::string bytes_of(const Trace::Transfer& transfer) {
  return analysis::data_size(static_cast<double>(transfer.bytes));
}

std::string moment(const Run& run, Time time) { return duration(time + run.offset); }

void list_data(const Trace& trace, Node task) {
  constexpr std::array verbs{"reads", "writes", "overwrites", "commutes"};
  const auto uses = trace.uses(task);
  if (!uses.empty()) section("Data");
  for (const Trace::Use use : uses.first(std::min(uses.size(), most_lines))) {
    fact(verbs[std::min<std::size_t>(static_cast<std::size_t>(use.mode()), 3)],
         tile_label(trace, use.tile()) + (use.strip() ? ", its edge" : ""));
  }
  if (uses.size() > most_lines) faint(fmt::format("and {} more", uses.size() - most_lines));
}

/// Returns the task that was clicked, if one was.
Node list_relatives(Scene& scene, Node id, const Explanation& explanation) {
  const Trace& trace = scene.run().trace;
  const Trace::Task own = trace.task(id);
  Node clicked = Trace::no_task;
  const auto add = [&](Node task, const std::string& note) {
    if (task_link(scene, task, scene.run().has_times() ? note : "")) clicked = task;
  };
  const auto title = [](const char* name, std::size_t count) {
    const char* more = count == Explanation::most_tasks ? " or more" : "";
    section(fmt::format("{}: {}{}", name, count == 0 ? "none" : std::to_string(count), more));
  };
  title("Predecessors", explanation.predecessors.size());
  for (const Node task : explanation.predecessors) {
    add(task, "ended " + duration(own.started - trace.task(task).ended) + " before");
  }
  title("Successors", explanation.successors.size());
  for (const Node task : explanation.successors) {
    add(task, "began " + duration(trace.task(task).started - own.ended) + " after");
  }
  if (const Node parent = trace.parent(id); parent != Trace::no_task) {
    section("Parent");
    add(parent, "");
  }
  const Trace::Scope children = trace.children(id);
  if (children.end > children.first) {
    section("Children: " + analysis::count(children.end - children.first));
  }
  for (Node child = children.first; child < children.end && child - children.first < most_lines;
       ++child) {
    add(child, duration(trace.own_time(child)));
  }
  return clicked;
}

Node draw_why(Scene& scene, const char* title, const Explanation& explanation) {
  section(title);
  paragraph(explanation.why);
  const Node cause = explanation.cause;
  return cause != Trace::no_task && task_link(scene, cause, "press B") ? cause : Trace::no_task;
}

void list_times(const Run& run, Node id, int lane) {
  const Trace::Task task = run.trace.task(id);
  fact("Ran", fmt::format("{} on {}", duration(run.trace.own_time(id)),
                          analysis::label(run.lanes[lane].name)));
  fact("Submitted", "at " + moment(run, task.submitted));
  fact("Ready", duration(task.ready - task.submitted) + " later");
  fact("Started", duration(task.started - task.ready) + " later, at " + moment(run, task.started));
  if (!run.trace.pauses(id).empty()) {
    fact("Paused", duration(task.ended - task.started - run.trace.own_time(id)));
  }
}

void list_notes(const Trace& trace, Node task) {
  const auto notes = trace.notes(task);
  if (!notes.empty()) section("The policy says");
  for (const Trace::Note& note : notes.first(std::min(notes.size(), most_lines))) {
    paragraph(analysis::note_label(note.text));
  }
  if (notes.size() > most_lines) faint(fmt::format("and {} more", notes.size() - most_lines));
}

Node draw_task(Scene& scene, const Explanation* explanation) {
  Run& run = scene.run();
  const Node id = scene.selected.span.item;
  const Trace::Task task = run.trace.task(id);
  swatch(TaskColours(run, scene.colouring)(id));
  ImGui::PushTextWrapPos(0);
  heading(run.task_label(id));
  ImGui::PopTextWrapPos();
  if (task.outcome != Trace::Outcome::done) {
    paragraph(task.outcome == Trace::Outcome::failed ? "It failed." : "It was cancelled.",
              palette().accent);
  }
  const Run::Findings* findings = run.findings();
  if (findings != nullptr && findings->on_path[id]) {
    paragraph("It is on the critical path.", palette().accent);
  }
  if (run.has_times()) list_times(run, id, scene.selected.lane);
  if (task.priority != 0) fact("Priority", std::to_string(task.priority));
  const Trace::Hints hints = run.trace.hints(id);
  if (hints.cost != 1) fact("Cost hint", fmt::format("{:g}", hints.cost));
  if (hints.only_worker >= 0) {
    fact("Tied to", analysis::label(run.trace.machine().workers[hints.only_worker].name()));
  }
  if (explanation == nullptr) return Trace::no_task;

  const Node cause =
      run.has_times() ? draw_why(scene, "Why it started then", *explanation) : Trace::no_task;
  list_notes(run.trace, id);
  list_data(run.trace, id);
  if (!explanation->transfers.empty()) section("Transfers");
  for (const Trace::Transfer& transfer : explanation->transfers) {
    fact(tile_label(run.trace, transfer.tile),
         fmt::format("{} from {} in {}", bytes_of(transfer),
                     analysis::label(run.trace.machine().memories[transfer.from].name),
                     duration(transfer.ended - transfer.started)));
  }
  return std::min(cause, list_relatives(scene, id, *explanation));
}

Node draw_gap(Scene& scene, const Explanation* explanation) {
  const Run& run = scene.run();
  const Span gap = scene.selected.span;
  heading(analysis::label(run.lanes[scene.selected.lane].name) + " was idle");
  fact("For", duration(gap.to - gap.from));
  fact("From", moment(run, gap.from));
  return explanation != nullptr && run.has_times() ? draw_why(scene, "Why", *explanation)
                                                   : Trace::no_task;
}

void draw_transfer(const Run& run, const Pick& pick) {
  const Trace::Transfer& transfer = run.trace.transfers()[pick.span.item];
  const Time length = transfer.ended - transfer.started;
  heading("Transfer of " + tile_label(run.trace, transfer.tile));
  fact("Link", analysis::label(run.lanes[pick.lane].name));
  fact("Size", bytes_of(transfer));
  fact("Took", duration(length));
  fact("Started", "at " + moment(run, transfer.started));
  if (length <= 0) return;
  const double rate = static_cast<double>(transfer.bytes) * 1e9 / static_cast<double>(length);
  fact("Rate", analysis::data_size(rate) + "/s");
}

}  // namespace

const Explanation* Details::explain(Scene& scene) {
  const Pick pick = scene.selected;
  if (!pick.is_task() && pick.what != Pick::What::gap) return nullptr;
  const analysis::TaskIndex* index = scene.run().index();
  if (index == nullptr) return nullptr;
  const Lane* lane = &scene.run().lanes[pick.lane];
  const std::string question =
      fmt::format("{} {} {} {} {}", pick.run, pick.lane, pick.is_task(), pick.span.item, pick.time);
  return explanation_.exactly(question, [index, pick, lane] {
    if (pick.is_task()) return explain_task(*index, pick.span.item);
    const analysis::WhyIdle why = analysis::why_idle(*index, lane->worker, pick.time, lane->stream);
    return Explanation{why.text, why.awaited != Trace::no_task ? why.awaited : why.task};
  });
}

void Details::draw(Scene& scene, const Explanation* explanation) {
  Node clicked = Trace::no_task;
  ImGui::PushStyleVar(ImGuiStyleVar_ItemSpacing, {px(8), px(2)});
  switch (scene.selected.what) {
    case Pick::What::nothing:
      heading("Nothing is selected");
      paragraph(
          "Click a task to see why it started when it did, or a gap to see why its worker was "
          "idle.\n\nPoint at a task and its tile lights up. Point at a tile and its tasks do.",
          palette().faint_text);
      break;
    case Pick::What::task:
      clicked = draw_task(scene, explanation);
      break;
    case Pick::What::gap:
      clicked = draw_gap(scene, explanation);
      break;
    case Pick::What::transfer:
      draw_transfer(scene.run(), scene.selected);
      break;
  }
  ImGui::PopStyleVar();
  if (clicked != Trace::no_task) scene.go_to(scene.selected.run, clicked);
}

}  // namespace tessera::viewer
