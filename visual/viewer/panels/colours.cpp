#include "panels/colours.hpp"

#include <fmt/core.h>

#include "window/widgets.hpp"
#include "words.hpp"

namespace tessera::viewer {
namespace {

/// Draws one of `left` entries that remain. If the line is full, it says how many and fails.
bool add_entry(plot::Colour colour, const std::string& name, bool shown, std::size_t left) {
  if (ImGui::GetContentRegionAvail().x < width_of(name) + px(left > 1 ? 110 : 20)) {
    faint(fmt::format("and {} more", analysis::count(left)));
    return false;
  }
  ImGui::BeginGroup();
  swatch(shown ? colour : palette().grid);
  (shown ? text : faint)(name);
  ImGui::EndGroup();
  ImGui::SameLine(0, px(16));
  return true;
}

void list_kernels(Scene& scene) {
  // `align` gives the names that only the second run has the colours after the first run's.
  const std::size_t first_names = scene.runs[0]->names_by_work.size();
  std::size_t left = first_names + (scene.runs.size() > 1 ? scene.runs[1]->names_of_its_own : 0);
  for (int index = 0; index < std::ssize(scene.runs); ++index) {
    const Run& run = *scene.runs[index];
    for (const std::uint32_t name : run.names_by_work) {
      if (index > 0 && run.colour_of_name[name] < first_names) continue;
      const std::string_view bytes = run.trace.name(name);
      const plot::Colour colour = category(run.colour_of_name[name]);
      if (!add_entry(colour, analysis::label(bytes), scene.shows_name(index, name), left--)) return;
      if (ImGui::IsItemClicked()) scene.toggle_name(bytes);
    }
  }
}

void list_workers(const Run& run) {
  const auto& workers = run.trace.machine().workers;
  for (std::size_t i = 0; i < workers.size(); ++i) {
    const std::string name = analysis::label(workers[i].name());
    if (!add_entry(category(i), name, true, workers.size() - i)) break;
  }
}

}  // namespace

TaskColours::TaskColours(Run& run, Colouring colouring)
    : run_(run),
      colouring_(colouring),
      steps_(colouring == Colouring::step ? run.steps() : nullptr),
      cells_(colouring == Colouring::tile ? run.cells() : nullptr) {}

plot::Colour TaskColours::operator()(Node task) const {
  if (colouring_ == Colouring::kernel) {
    return category(run_.colour_of_name[run_.trace.task(task).name]);
  }
  if (colouring_ == Colouring::worker) return category(run_.trace.task(task).worker);
  if (steps_ != nullptr) {
    return plot::ramp(static_cast<double>(steps_->of_task[task]) / std::max(steps_->last, 1U));
  }
  if (cells_ == nullptr) return palette().other;
  thread_local std::vector<std::uint32_t> touched;
  cells_->of_task(task, touched);
  return touched.empty() ? palette().other : category(touched.front());
}

void draw_legend(Scene& scene) {
  switch (scene.colouring) {
    case Colouring::kernel:
      list_kernels(scene);
      break;
    case Colouring::worker:
      list_workers(scene.run());
      break;
    case Colouring::step:
      if (const Run::Steps* steps = scene.run().steps()) {
        ramp_legend("Earlier writes of the task's tile:  0", analysis::count(steps->last));
      }
      break;
    case Colouring::tile:
      faint("The tasks of a tile share a colour. Point at the map to see one tile's tasks.");
      break;
  }
}

}  // namespace tessera::viewer
