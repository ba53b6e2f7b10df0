// The window: it shows the watcher's news, and passes on what the user asks for.
#pragma once

#include <array>

#include "live/maps.hpp"
#include "live/watcher.hpp"
#include "window/window.hpp"

namespace tessera::live {

/// For one thread.
class Screen {
 public:
  /// Throws `NoDisplay` if there is none.
  Screen(Watcher& watcher, const LiveOptions& options);

  /// Waits a little for input, and draws. Returns false once the window is to close.
  bool frame();

 private:
  void press(const std::string& key);
  void change_policy(const std::string& name);
  [[nodiscard]] Shading shading() const;
  [[nodiscard]] std::string describe_run() const;

  void draw();
  void draw_heading(viewer::Rect line);
  void draw_policies();
  void draw_controls();
  void draw_panels(viewer::Rect place);

  Watcher& watcher_;
  std::string title_;
  viewer::Window window_;
  Tally tally_;
  std::vector<SchedulerInfo> policies_ = schedulers();
  std::string last_tried_;  // The policy that the key for the next one goes on from.
  std::array<char, 512> typed_{};
  std::string message_;
  std::optional<Shading> chosen_shading_;
  Map picture_;
  Map workers_;
  Map heat_;
  std::chrono::steady_clock::time_point next_frame_;
  bool has_typed_ = false;
  bool dark_ = true;
  bool show_keys_ = false;
  bool closed_ = false;
};

}  // namespace tessera::live
