// The viewer's window: it opens files, and draws a workspace, the keys and any message.
#pragma once

#include <memory>
#include <viewer/view.hpp>

#include "window/window.hpp"
#include "workspace.hpp"

namespace tessera::viewer {

class Viewer {
 public:
  /// Throws an `Error` for a bad trace or `select`, or if it needs a display and has none.
  explicit Viewer(const ViewOptions& options);

  /// Handles what has happened, and draws. Returns false when the user has closed the window.
  bool frame();
  /// Draws until no panel waits for a result.
  void settle();
  /// Replaces the runs. If a file cannot be read they stay, and the window says why.
  void open(const std::vector<std::string>& paths);

  [[nodiscard]] const Window& window() const { return window_; }
  /// Null if no trace is open.
  Workspace* workspace() { return workspace_.get(); }

 private:
  void load(const std::vector<std::string>& paths);
  void press(const std::string& key);
  void draw();

  Window window_;
  std::unique_ptr<Workspace> workspace_;
  bool dark_;
  bool show_keys_ = false;
  bool closed_ = false;
  std::string message_;
};

}  // namespace tessera::viewer
