#include "viewer.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <chrono>
#include <ranges>
#include <stdexcept>
#include <thread>

#include "panels/keys.hpp"

namespace tessera::viewer {
namespace {

/// The value of an enum that has these names.
template <class Enum>
Enum named(const std::string& name, std::span<const char* const> names) {
  const auto found = std::ranges::find_if(
      names, [&](const char* known) { return strcasecmp(name.c_str(), known) == 0; });
  if (found == names.end()) throw std::invalid_argument("the viewer has no " + name);
  return static_cast<Enum>(found - names.begin());
}

/// Asks for the characters of the first few thousand names of each sort.
void need_names(Fonts& fonts, const Run& run) {
  constexpr std::uint32_t most = 5000;
  fonts.need(run.name);
  fonts.need(run.trace.scheduler());
  for (std::uint32_t i = 0; i < std::min(run.trace.name_count(), most); ++i) {
    fonts.need(run.trace.name(run.names_by_work[i]));
  }
  for (std::uint32_t i = 0; i < std::min(run.trace.tile_count(), most); ++i) {
    fonts.need(run.trace.tile(i).store.name);
  }
  const std::span notes = run.trace.notes();
  for (const auto& note : notes.first(std::min<std::size_t>(notes.size(), most)))
    fonts.need(note.text);
  for (const auto& counter : run.trace.counters()) fonts.need(counter.name);
  for (const Worker worker : run.trace.machine().workers) fonts.need(worker.name());
  for (const Memory& memory : run.trace.machine().memories) fonts.need(memory.name);
}

}  // namespace

Viewer::Viewer(const ViewOptions& options)
    : window_({options.width, options.height, options.scale, options.png.empty()}),
      dark_(options.theme == "dark") {
  if (options.traces.empty()) return;
  load(options.traces);

  Scene& scene = workspace_->scene;
  scene.colouring = named<Colouring>(options.colour, colouring_names);
  if (!options.panel.empty()) scene.panel = named<Panel>(options.panel, panel_names);
  if (options.from != 0 || options.to != 0) {
    constexpr double years = 1e8;  // Keeps the products finite.
    const auto time = [&](double seconds) { return std::clamp(seconds, -years, years) * 1e9; };
    scene.show({time(options.from), options.to != 0 ? time(options.to) : scene.whole().to});
  }
  const long long tasks = scene.run().trace.task_count();
  if (options.select >= tasks) {
    throw OptionError(fmt::format("--select is {}, but the trace has {} tasks, numbered from 0",
                                  options.select, tasks));
  }
  if (options.select >= 0) scene.go_to(0, static_cast<Node>(options.select));
}

void Viewer::load(const std::vector<std::string>& paths) {
  if (paths.size() > 2) throw OptionError("the viewer shows one trace, or compares two");
  std::vector<std::shared_ptr<Run>> runs;
  for (const std::string& path : paths) {
    runs.push_back(std::make_shared<Run>(path));
    need_names(window_.fonts(), *runs.back());
  }
  workspace_ = std::make_unique<Workspace>(std::move(runs));
}

void Viewer::open(const std::vector<std::string>& paths) {
  try {
    load(paths);
    message_.clear();
  } catch (const Error& error) {
    message_ = analysis::printable(error.what());
    window_.fonts().need(message_);
  }
}

void Viewer::press(const std::string& key) {
  if (key == "Escape" && (show_keys_ || !message_.empty())) {
    show_keys_ = false;
    message_.clear();
    return;
  }
  if (key == "?" || key == "h" || key == "F1") show_keys_ = !show_keys_;
  if (key == "t") dark_ = !dark_;
  if (key == "q" || key == "Ctrl+Q") closed_ = true;
  if (key == "Ctrl+=" || key == "Ctrl++") window_.set_scale(window_.scale() + 0.25F);
  if (key == "Ctrl+-") window_.set_scale(window_.scale() - 0.25F);
  if (workspace_) workspace_->press(key);
}

void Viewer::draw() {
  const ImVec2 size = ImGui::GetIO().DisplaySize;
  ImGui::SetNextWindowPos({0, 0});
  ImGui::SetNextWindowSize(size);
  ImGui::Begin("viewer", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoBackground |
                   ImGuiWindowFlags_NoScrollWithMouse | ImGuiWindowFlags_NoBringToFrontOnFocus);
  ImGui::GetBackgroundDrawList()->AddRectFilled({0, 0}, size, ink(palette().background));
  Rect place{px(8), px(8), size.x - px(8), size.y - px(32)};

  const float theme_left = place.right - px(56);
  ImGui::SetCursorScreenPos({place.left + px(12), place.top});
  if (workspace_) workspace_->draw_toolbar(theme_left);
  ImGui::SetCursorScreenPos({theme_left, place.top});
  if (ImGui::Button(dark_ ? "Light" : "Dark", {px(56), 0})) dark_ = !dark_;
  place.top += ImGui::GetFrameHeight() + px(8);
  if (!message_.empty()) {
    ImGui::SetCursorScreenPos({place.left + px(12), place.top});
    paragraph(message_, palette().accent);
    place.top = ImGui::GetCursorScreenPos().y + px(2);
  }

  if (workspace_) {
    workspace_->draw(place);
  } else {
    fill(place, ink(palette().surface), px(6));
    text_in(place, "Drop a trace here. `tessera run APP --trace FILE` makes one.",
            palette().faint_text, 0.5F);
  }
  draw_key_hints({place.left + px(4), place.bottom, place.right, size.y});
  ImGui::End();
  if (show_keys_) draw_all_keys();
}

bool Viewer::frame() {
  constexpr int soon = 10;  // Milliseconds.
  const Events events = results_awaited > 0 ? window_.begin_frame(soon) : window_.begin_frame();
  results_awaited = 0;
  if (!events.dropped.empty()) open(events.dropped);
  set_theme(dark_ ? plot::dark : plot::light, window_.scale());
  if (!events.key.empty()) press(events.key);
  draw();
  window_.end_frame();
  window_.set_title(workspace_ ? workspace_->describe() + " - Tessera" : "Tessera");
  return !closed_ && !events.closed;
}

void Viewer::settle() {
  constexpr int quiet_frames = 3;  // ImGui sizes tables by the frames before.
  for (int quiet = 0; quiet < quiet_frames;) {
    frame();
    quiet = results_awaited == 0 ? quiet + 1 : 0;
    if (quiet == 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace tessera::viewer
