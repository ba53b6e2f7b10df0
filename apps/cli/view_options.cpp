#include "view_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

namespace tessera::cli {
namespace {

constexpr int longest_side = 8192;  // In pixels.

}  // namespace

std::vector<kit::Option> view_options() {
  using Type = kit::Option::Type;
  const viewer::ViewOptions usual;
  const auto choice = [](const char* name, const char* help, const std::string& preset,
                         std::vector<std::string> choices) {
    return kit::Option{.name = name,
                       .type = Type::text,
                       .help = help,
                       .preset = preset,
                       .choices = std::move(choices)};
  };
  return {{.name = "width",
           .help = "Width of the window",
           .preset = std::to_string(usual.width),
           .least = 640,
           .most = longest_side},
          {.name = "height",
           .help = "Height of the window",
           .preset = std::to_string(usual.height),
           .least = 400,
           .most = longest_side},
          {.name = "scale",
           .type = Type::real,
           .help = "Scale of the type and all else (default: the display's)",
           .range = kit::Range::from(0.5, 4)},
          choice("theme", "The colours", usual.theme, {"dark", "light"}),
          choice("colour", "What a task's colour shows", usual.colour,
                 {"kernel", "worker", "step", "tile"}),
          choice("panel", "The panel to show first", "",
                 {"summary", "kernels", "curves", "graph", "compare", "traffic"}),
          {.name = "select", .help = "The number of a task to select", .least = 0},
          {.name = "from", .type = Type::real, .help = "The second at which the timeline begins"},
          {.name = "to",
           .type = Type::real,
           .help = "The second at which it ends",
           .range = kit::Range::above(0)}};
}

viewer::ViewOptions view_of(const kit::Settings& settings) {
  viewer::ViewOptions view;
  view.width = static_cast<int>(settings.integer("width"));
  view.height = static_cast<int>(settings.integer("height"));
  view.theme = settings.text("theme");
  view.colour = settings.text("colour");
  if (settings.has("scale")) view.scale = settings.real("scale");
  if (settings.has("panel")) view.panel = settings.text("panel");
  if (settings.has("select")) view.select = settings.integer("select");
  if (settings.has("from")) view.from = settings.real("from");
  if (settings.has("to")) view.to = settings.real("to");
  if (std::max(view.width, view.height) * view.scale > longest_side) {
    throw OptionError(fmt::format("at --scale {}, a window of {} by {} has over {} pixels a side",
                                  view.scale, view.width, view.height, longest_side));
  }
  if (settings.has("to") && view.to <= view.from)
    throw OptionError("--to must be later than --from");
  return view;
}

}  // namespace tessera::cli
