#include "panels/traffic.hpp"

#include <fmt/core.h>

#include <cmath>
#include <plot/plot.hpp>

#include "words.hpp"

namespace tessera::viewer {
namespace {

using Message = Trace::Message;

// More arrows than this hide the tasks, so of more only a sample is drawn.
constexpr std::size_t most_messages_drawn = 250;
// How many messages a frame may look at, in the view and before it.
constexpr std::size_t most_looks = 100'000;

/// That of the task, or if it is not on the rank, the rank's first.
int lane_for(const Run& run, Node task, int rank) {
  if (task != Trace::no_task && run.trace.rank(task) == rank)
    return run.lanes.lane_of(run.trace.task(task));
  for (const Worker worker : run.trace.machine().workers) {
    if (worker.info().rank != rank) continue;
    Trace::Task there{};
    there.worker = worker.index();
    return run.lanes.lane_of(there);
  }
  return 0;
}

std::vector<const Message*> in_view(const Scene& scene, const Run& run) {
  const std::span<const Message> messages = run.trace.messages();
  const Span view = scene.view_of(run);
  const auto first_from = [&](Time time) -> std::size_t {
    return std::ranges::lower_bound(messages, time, {}, &Message::sent) - messages.begin();
  };
  const std::size_t end = first_from(view.to);
  const std::size_t first = first_from(view.from);
  const std::size_t stride = (end - first) / most_looks + 1;
  std::vector<const Message*> found;
  for (std::size_t i = first - std::min(first, most_looks); i < end; i += stride) {
    const Message& message = messages[i];
    if (message.arrived < view.from) continue;
    if (!scene.pinned_ranks || *scene.pinned_ranks == std::pair(message.from, message.to))
      found.push_back(&message);
  }
  return found;
}

void straight_arrow(ImVec2 from, ImVec2 to, ImU32 colour) {
  const float length = std::max(std::hypot(to.x - from.x, to.y - from.y), 1.0F);
  const ImVec2 head{(to.x - from.x) * px(8) / length, (to.y - from.y) * px(8) / length};
  const ImVec2 neck{to.x - head.x, to.y - head.y};
  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddLine(from, neck, colour, px(1));
  list.AddTriangleFilled(to, {neck.x - head.y / 2.5F, neck.y + head.x / 2.5F},
                         {neck.x + head.y / 2.5F, neck.y - head.x / 2.5F}, colour);
}

/// Senders go down and receivers across.
class Matrix {
 public:
  Matrix(Rect place, int ranks)
      : ranks_(ranks),
        pitch_(
            std::min(std::min(place.width(), place.height()) / static_cast<float>(ranks), px(84))),
        corner_(place.low()) {}

  [[nodiscard]] Rect whole() const {
    const float side = pitch_ * static_cast<float>(ranks_);
    return {corner_.x, corner_.y, corner_.x + side, corner_.y + side};
  }
  [[nodiscard]] Rect cell(int from, int to) const {
    const float left = std::floor(corner_.x + pitch_ * static_cast<float>(to));
    const float top = std::floor(corner_.y + pitch_ * static_cast<float>(from));
    const float side = std::max(std::floor(pitch_) - (pitch_ > px(8) ? 1.0F : 0.0F), 1.0F);
    return {left, top, left + side, top + side};
  }

  void draw_frame() const {
    fill(whole(), ink(palette().grid, 0.5F));
    const int stride = static_cast<int>(px(ranks_ > 100 ? 34 : 20) / pitch_) + 1;
    for (int rank = 0; rank < ranks_; rank += stride) {
      const Rect own = cell(rank, rank);
      const std::string name = std::to_string(rank);
      text_at({corner_.x - px(6), own.middle()}, name, palette().faint_text, 1);
      text_at({(own.left + own.right) / 2, corner_.y - px(10)}, name, palette().faint_text, 0.5F);
    }
  }

 private:
  int ranks_;
  float pitch_;
  ImVec2 corner_;
};

void draw_facts(const analysis::Report& report, const analysis::Traffic* pointed) {
  heading("From the rank at the left to the rank above");
  ramp_legend("0", analysis::data_size(report.traffic.front().bytes));
  text(analysis::all_messages(report));
  text(fmt::format("Waiting for them cost {} of the run.",
                   analysis::percent(report.lost[analysis::Cause::messages], report.makespan)));
  faint("Click a cell to see only its arrows.");
  ImGui::Spacing();
  const analysis::Traffic& pair = pointed != nullptr ? *pointed : report.traffic.front();
  heading(fmt::format("{} {} to rank {}", pointed != nullptr ? "Rank" : "The most: rank", pair.from,
                      pair.to));
  fact("Messages", analysis::count(pair.messages));
  fact("Moved", analysis::data_size(pair.bytes));
  fact("Mean time", analysis::duration(pair.mean_time));
}

}  // namespace

void draw_messages(const Scene& scene, const TimelineLayout& layout, int run) {
  const Run& shown = *scene.runs[run];
  const std::vector<const Message*> messages = in_view(scene, shown);
  const std::size_t stride = (messages.size() + most_messages_drawn - 1) / most_messages_drawn;
  const auto point = [&](Time time, Node task, int rank) {
    return ImVec2{layout.x_of(static_cast<double>(time + shown.offset)),
                  layout.row(run, lane_for(shown, task, rank)).middle()};
  };
  for (std::size_t i = 0; i < messages.size(); i += stride) {
    const Message& message = *messages[i];
    straight_arrow(point(message.sent, message.sender, message.from),
                   point(message.arrived, message.receiver, message.to),
                   ink(palette().text, stride > 1 ? 0.35F : 0.85F));
  }
  if (stride <= 1) return;
  const std::string note = "Some of the messages; zoom in for all";
  const Rect tag{layout.lanes.right - width_of(note) - px(12), layout.lanes.bottom - px(20),
                 layout.lanes.right, layout.lanes.bottom};
  fill(tag, ink(palette().surface, 0.85F), px(4));
  text_in(tag, note, palette().faint_text, 0.5F);
}

void draw_traffic(Scene& scene) {
  if (scene.run().trace.messages().empty())
    return faint("No message went between ranks in this run.");
  const Run::Findings* findings = scene.run().findings();
  if (findings == nullptr || findings->report.traffic.empty()) return;
  const analysis::Report& report = findings->report;
  const Rect room = room_left();
  const Matrix matrix(
      {room.left + px(36), room.top + px(20), std::max(room.right - px(340), room.left + px(100)),
       std::max(room.bottom - px(2), room.top + px(60))},
      scene.run().trace.ranks());
  matrix.draw_frame();
  claim("matrix", matrix.whole());
  const bool hovered = ImGui::IsItemHovered();
  const analysis::Traffic* pointed = nullptr;
  const analysis::Traffic* pinned = nullptr;
  for (const analysis::Traffic& pair : report.traffic) {
    const Rect cell = matrix.cell(pair.from, pair.to);
    const plot::Colour colour =
        plot::ramp(pair.bytes / std::max(report.traffic.front().bytes, 1.0));
    fill(cell, ink(colour));
    if (cell.width() > px(62))
      text_in(cell, analysis::data_size(pair.bytes), plot::ink_on(colour), 0.5F);
    if (hovered && cell.contains(ImGui::GetMousePos())) pointed = &pair;
    if (scene.pinned_ranks == std::pair(pair.from, pair.to)) pinned = &pair;
  }
  if (pinned != nullptr)
    outline(matrix.cell(pinned->from, pinned->to), ink(palette().accent), px(2));
  if (ImGui::IsItemClicked()) {
    scene.pinned_ranks.reset();
    if (pointed != nullptr && pointed != pinned) scene.pinned_ranks = {pointed->from, pointed->to};
  }
  ImGui::SetCursorScreenPos({matrix.whole().right + px(28), room.top});
  ImGui::BeginChild("facts");
  draw_facts(report, pointed != nullptr ? pointed : pinned);
  ImGui::EndChild();
}

}  // namespace tessera::viewer
