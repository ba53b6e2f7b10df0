// The real window, on an X server of the test's own, driven by xdotool with pointer and keys.
// Nothing waits for a fixed time: each step draws frames until what it expects has happened.
#include <SDL_events.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "common.hpp"
#include "support/display.hpp"

namespace tessera::testing {
namespace {

using viewer::Pick;
using viewer::Rect;

std::string move_to(float x, float y) { return fmt::format(" mousemove {:.0f} {:.0f} ", x, y); }
std::string move_to(Rect rect) { return move_to((rect.left + rect.right) / 2, rect.middle()); }

class ViewerDisplay : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!Display::is_possible()) {
      GTEST_SKIP() << "Xvfb or xdotool is missing; the packages are xvfb and xdotool";
    }
    write_small_run(sketch_);
    display_.emplace();
  }

  Sketch sketch_;
  std::optional<Display> display_;
  std::optional<viewer::Viewer> viewer_;
};

/// The window belongs to the test's process, so that the test can read its state and its pixels.
class ViewerWindow : public ViewerDisplay {
 protected:
  void SetUp() override {
    ViewerDisplay::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    setenv("SDL_RENDER_DRIVER", "software", 1);
    setenv("SDL_FRAMEBUFFER_ACCELERATION", "0", 1);
    viewer_.emplace(viewer::ViewOptions{.traces = {sketch_.path}, .scale = 1});
    viewer_->settle();
    ASSERT_EQ(xdotool("mousemove 5 5 search --sync --name Tessera windowfocus --sync").status, 0);
  }

  /// Sends input, and draws until the condition holds.
  bool after(const std::string& input, const std::function<bool()>& condition) {
    if (!input.empty() && xdotool(input).status != 0) return false;
    return eventually([&] { return viewer_->frame() && condition(); });
  }
  bool selects(const std::string& input, Trace::Node task) {
    return after(input, [&] { return scene().selected.is_task() && item() == task; });
  }
  /// Also waits for the panels, whose contents the next step may click.
  bool shows_panel(const std::string& input, viewer::Panel panel) {
    return after(input, [&, quiet = 0]() mutable {
      quiet = scene().panel == panel && viewer::results_awaited == 0 ? quiet + 1 : 0;
      return quiet >= 3;
    });
  }

  viewer::Scene& scene() { return viewer_->workspace()->scene; }
  Trace::Node item() { return scene().selected.span.item; }
  Rect patch(int colour, Rect part = lanes_part) {
    return find(viewer_->window().pixels(), plot::dark.category(colour), part);
  }
  bool is_lit(int name) { return patch(name).width() > 0; }
};

TEST_F(ViewerWindow, AClickSelectsATaskAGapOrATransfer) {
  const Rect first = patch(0);
  const Rect second = patch(1);
  const Rect transfer = find(viewer_->window().pixels(), plot::dark.faint_text, lanes_part);
  ASSERT_TRUE(selects(move_to(second) + "click 1", 1));
  ASSERT_TRUE(selects("key b", 0));
  ASSERT_TRUE(selects("key period", 3));

  ASSERT_TRUE(after(move_to(first.left + 50, second.middle()) + "click 1",
                    [&] { return scene().selected.what == Pick::What::gap; }));
  EXPECT_EQ(scene().selected.span.to, 40 * ms);
  ASSERT_TRUE(selects("key b", 0));  // The task that cpu1 waited for.

  ASSERT_TRUE(after(move_to(transfer) + "click 1",
                    [&] { return scene().selected.what == Pick::What::transfer; }));
  EXPECT_EQ(viewer_->workspace()->describe(), "run.trace - transfer on host → cuda0");
  EXPECT_TRUE(after("key Escape", [&] { return scene().selected.what == Pick::What::nothing; }));
}

TEST_F(ViewerWindow, TheWheelZoomsAboutThePointerAndADragPans) {
  const Rect before = patch(3);
  const float y = patch(2).middle();
  ASSERT_TRUE(after(move_to(before.left, y) + "click 4 click 4",
                    [&] { return scene().view.length() < 60 * ms; }));
  EXPECT_NEAR(patch(3).left, before.left, 2);
  EXPECT_NEAR(patch(3).width(), before.width() / 0.75 / 0.75, 3);

  ASSERT_TRUE(after("mousedown 1" + move_to(before.left - 100, y) + "mouseup 1",
                    [&] { return std::abs(patch(3).left - (before.left - 100)) <= 2; }));
  EXPECT_TRUE(after("key f", [&] { return std::abs(patch(3).left - before.left) <= 1; }));
  EXPECT_EQ(scene().selected.what, Pick::What::nothing);
}

TEST_F(ViewerWindow, ARightDragMeasures) {
  const Rect second = patch(1);
  ASSERT_TRUE(after(move_to(second.left, second.middle()) + "mousedown 3" +
                        move_to(second.right, second.middle()) + "mouseup 3",
                    [&] { return scene().measured.has_value(); }));
  EXPECT_NEAR(scene().measured->length(), 30 * ms, 0.3 * ms);
  EXPECT_TRUE(after("key z", [&] { return scene().view.length() < 35 * ms; }));
}

TEST_F(ViewerWindow, SearchTheLegendAndThePathFilter) {
  ASSERT_TRUE(after("key slash", [] { return ImGui::GetIO().WantTextInput; }));
  // T would change the theme if it were taken for a key.
  ASSERT_TRUE(selects("key t h x BackSpace Return", 2));
  ASSERT_TRUE(after("", [] { return !ImGui::GetIO().WantTextInput; }));
  EXPECT_EQ(scene().searched(), "th");
  EXPECT_TRUE(is_lit(2) && !is_lit(0) && !is_lit(1));
  ASSERT_TRUE(after("key Escape", [&] { return is_lit(0); }));

  ASSERT_TRUE(after(move_to(patch(1, legend_part)) + "click 1", [&] { return !is_lit(1); }));
  EXPECT_TRUE(is_lit(0));
  EXPECT_TRUE(after("key Escape p", [&] { return is_lit(1) && !is_lit(3); }));
}

TEST_F(ViewerWindow, TheMapAndTheTimelineLightEachOther) {
  const Rect second = patch(1);
  ASSERT_TRUE(after("key m", [&] { return patch(1, map_part).width() > 0; }));  // By worker.
  const Rect tile = patch(1, map_part);  // The one that cpu1 wrote.
  ASSERT_GT(tile.width(), 50);
  const auto is_framed = [&] {
    const int at = static_cast<int>(tile.middle()) * 1440 + static_cast<int>(tile.left);
    return viewer_->window().pixels().pixels[at] == IM_COL32_WHITE;
  };
  ASSERT_FALSE(is_framed());
  ASSERT_TRUE(after(move_to(second), is_framed));
  scene().search("first");  // Pointing at a tile goes before a search.
  ASSERT_TRUE(after(move_to(tile), [&] { return is_lit(1) && !is_lit(0) && !is_lit(2); }));
  EXPECT_TRUE(selects("click 1", 1));
}

TEST_F(ViewerWindow, TheGraphLeadsToOtherTasksAndTheTableSorts) {
  ASSERT_TRUE(selects(move_to(patch(1)) + "click 1", 1));
  ASSERT_TRUE(shows_panel("key 4", viewer::Panel::graph));
  EXPECT_LT(patch(0, lower_part).right, patch(1, lower_part).left);
  ASSERT_TRUE(selects(move_to(patch(2, lower_part)) + "click 1", 2));

  ASSERT_TRUE(shows_panel("key 2", viewer::Panel::kernels));
  const Rect names{0, lower_part.top, 100, lower_part.bottom};
  const Rect top_row = patch(0, names);
  ASSERT_LT(top_row.top, patch(3, names).top);
  // By name, "aside" comes before "first".
  EXPECT_TRUE(after(move_to(top_row.left + 20, top_row.middle() - 24) + "click 1",
                    [&] { return patch(3, names).top == top_row.top; }));
}

TEST_F(ViewerWindow, KeysChangeTheLook) {
  const auto pixel = [&](int x, int y) { return viewer_->window().pixels().pixels[y * 1440 + x]; };
  ASSERT_TRUE(after("key c", [&] { return is_lit(0) && !is_lit(3); }));  // Three workers.
  ASSERT_TRUE(after("key t", [&] { return pixel(0, 0) == viewer::ink(plot::light.background); }));
  const viewer::Rect middle{600, 300, 800, 600};
  const plot::Colour popup = mix(plot::light.surface, plot::light.text, 0.04);
  ASSERT_TRUE(after("key question", [&] {
    return find(viewer_->window().pixels(), popup, middle).height() > 290;
  }));
  EXPECT_TRUE(after("key ctrl+equal", [&] { return viewer_->window().scale() == 1.25F; }));
}

TEST_F(ViewerWindow, DroppedFilesOpenUnlessTheyAreBad) {
  // xdotool cannot drag a file, so these are the events that SDL makes of a drop.
  const auto drop = [](const std::vector<std::string>& paths) {
    SDL_Event event{};
    for (const std::string& path : paths) {
      event.drop = {SDL_DROPFILE, 0, SDL_strdup(path.c_str()), 0};
      SDL_PushEvent(&event);
    }
    event.drop = {SDL_DROPCOMPLETE, 0, nullptr, 0};
    SDL_PushEvent(&event);
  };
  const float top = patch(0).top;
  drop({sketch_.folder.write("notes.txt", "This is not a trace at all.")});
  ASSERT_TRUE(after("", [&] { return patch(0, {100, 120, 1050, 470}).top > top + 10; }));
  EXPECT_EQ(viewer_->workspace()->describe(), "run.trace");

  drop({sketch_.path, sketch_.path});
  EXPECT_TRUE(after("", [&] { return scene().runs.size() == 2; }));
}

// With whatever renderer SDL chooses, as a user has it.
TEST_F(ViewerDisplay, TheCommandOpensAWindowAndQuits) {
  unsetenv("SDL_RENDER_DRIVER");
  unsetenv("SDL_FRAMEBUFFER_ACCELERATION");
  Process command({tessera_command(), "view", sketch_.path, "--select", "1"});
  const auto title_has = [](const char* words) {
    return eventually([&] { return xdotool(std::string("search --name ") + words).status == 0; });
  };
  ASSERT_TRUE(title_has("run.trace.-.second.#1"));
  ASSERT_EQ(xdotool("search --name run.trace windowfocus --sync").status, 0);
  ASSERT_EQ(xdotool("key b").status, 0);
  ASSERT_TRUE(title_has("first.#0"));
  xdotool("key q");
  const Outcome outcome = command.wait();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

}  // namespace
}  // namespace tessera::testing
